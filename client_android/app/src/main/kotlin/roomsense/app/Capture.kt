package roomsense.app

import com.google.ar.core.Session
import com.google.ar.core.TrackingFailureReason
import com.google.ar.core.TrackingState
import roomsense.core.Camera
import roomsense.core.Frame
import roomsense.core.Pacer
import roomsense.core.Pose
import roomsense.core.RoomAnchors
import com.google.ar.core.Frame as ArFrame

/** Turns ARCore's frames into the server's, on the thread that calls `Session.update`. */
class Capture(private val streamer: Streamer, private val say: (String?) -> Unit) {
    private val pacer = Pacer()
    private var anchors: RoomAnchors? = null

    @Volatile var isRaw: Boolean = false

    /** Sends the frame if one is wanted. Gives the pose from its world to the room, or null without tracking. */
    fun take(session: Session, frame: ArFrame): Pose? {
        val camera = frame.camera
        if (camera.trackingState != TrackingState.TRACKING) {
            say(advice(camera.trackingFailureReason))
            return null
        }
        val room = anchors ?: RoomAnchors(place = session::placeAnchor).also { anchors = it }
        if (room.isLost) startOver()
        val pose = camera.pose.toPose() // Not the display-oriented one: depth does not turn with the screen.
        val roomFromWorld = room.roomFromWorld(pose.position)
        when {
            roomFromWorld == null -> say("Looking for the room. Go back to where you were, or tap Start over.")
            !streamer.isConnected -> say(null)
            streamer.wantsFrame -> say(if (send(frame, roomFromWorld * pose)) null else NO_DEPTH_YET)
        }
        return roomFromWorld
    }

    fun startOver() {
        anchors?.clear()
        streamer.reset()
    }

    /** False if there is no depth. */
    private fun send(frame: ArFrame, pose: Pose): Boolean {
        val isRaw = isRaw
        val acquired =
            ifAvailable { if (isRaw) frame.acquireRawDepthImage16Bits() else frame.acquireDepthImage16Bits() }
        (acquired ?: return false).use { image ->
            val depth = image.packed(2)
            if (depth.all { it == 0.toByte() }) return false
            if (!pacer.takeDepth(image.timestamp)) return true
            val confidence = if (isRaw) rawConfidence(frame) ?: return false else null
            val camera = Camera(frame.camera.textureIntrinsics.toIntrinsics().resized(image.width, image.height), pose)
            val color = if (streamer.wantsImage && pacer.takeImage(frame.timestamp)) frame.depthViewImage() else null
            val seconds = frame.timestamp / 1e9
            streamer.send { Frame(camera, depth, confidence, color?.jpeg(), time = seconds) }
        }
        return true
    }

    private fun rawConfidence(frame: ArFrame): ByteArray? =
        ifAvailable { frame.acquireRawDepthConfidenceImage() }?.use { it.packed(1) }

    private fun advice(reason: TrackingFailureReason): String = when (reason) {
        TrackingFailureReason.INSUFFICIENT_LIGHT -> "Tracking lost: it is too dark."
        TrackingFailureReason.EXCESSIVE_MOTION -> "Tracking lost: move more slowly."
        TrackingFailureReason.INSUFFICIENT_FEATURES -> "Tracking lost: aim at something with more detail."
        TrackingFailureReason.CAMERA_UNAVAILABLE -> CAMERA_BUSY
        TrackingFailureReason.BAD_STATE -> "Tracking lost. If it does not come back, restart the app."
        else -> "Move the phone slowly to start tracking."
    }

    private companion object {
        const val NO_DEPTH_YET = "No depth yet: move the phone from side to side."
    }
}
