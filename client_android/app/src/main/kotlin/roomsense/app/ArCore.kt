package roomsense.app

import android.graphics.ImageFormat
import android.graphics.Rect
import android.graphics.YuvImage
import android.media.Image
import com.google.ar.core.CameraIntrinsics
import com.google.ar.core.Coordinates2d
import com.google.ar.core.Session
import com.google.ar.core.TrackingState
import com.google.ar.core.exceptions.DeadlineExceededException
import com.google.ar.core.exceptions.NotTrackingException
import com.google.ar.core.exceptions.NotYetAvailableException
import com.google.ar.core.exceptions.ResourceExhaustedException
import roomsense.core.Anchor
import roomsense.core.Crop
import roomsense.core.Intrinsics
import roomsense.core.Plane
import roomsense.core.Pose
import roomsense.core.Vector
import roomsense.core.nv21
import java.io.ByteArrayOutputStream
import com.google.ar.core.Anchor as ArAnchor
import com.google.ar.core.Frame as ArFrame
import com.google.ar.core.Pose as ArPose

// ARCore's types as core's. Another app can copy this file.

fun ArPose.toPose(): Pose = Pose.of(translation, rotationQuaternion)

fun CameraIntrinsics.toIntrinsics(): Intrinsics {
    val (width, height) = imageDimensions
    val (fx, fy, cx, cy) = (focalLength + principalPoint).map(Float::toDouble)
    return Intrinsics(width, height, fx, fy, cx, cy)
}

fun Image.plane(index: Int): Plane = planes[index].let { Plane(it.buffer, it.rowStride, it.pixelStride) }

fun Image.packed(bytesPerPixel: Int): ByteArray = plane(0).packed(width, height, bytesPerPixel)

class ArCoreAnchor(private val anchor: ArAnchor) : Anchor {
    override val pose: Pose? get() = if (anchor.trackingState == TrackingState.TRACKING) anchor.pose.toPose() else null
    override val isStopped: Boolean get() = anchor.trackingState == TrackingState.STOPPED

    override fun detach() = anchor.detach()
}

fun Session.placeAnchor(at: Vector): Anchor? = try {
    ArCoreAnchor(createAnchor(ArPose.makeTranslation(at.x.toFloat(), at.y.toFloat(), at.z.toFloat())))
} catch (_: NotTrackingException) {
    null
} catch (_: ResourceExhaustedException) {
    null
}

/** Null where ARCore has no such image for this frame, which is routine. */
fun <T> ifAvailable(acquire: () -> T): T? = try {
    acquire()
} catch (_: NotYetAvailableException) {
    null
} catch (_: NotTrackingException) {
    null
} catch (_: DeadlineExceededException) {
    null
}

/** A copy of the part of the camera's image that depth covers. */
fun ArFrame.depthViewImage(): YuvImage? = ifAvailable { acquireCameraImage() }?.use { image ->
    val corners = FloatArray(4)
    val whole = floatArrayOf(0f, 0f, 1f, 1f)
    transformCoordinates2d(Coordinates2d.TEXTURE_NORMALIZED, whole, Coordinates2d.IMAGE_PIXELS, corners)
    val crop = Crop.ofDepthView(corners, image.width, image.height) ?: return null
    val bytes = nv21(image.plane(0), image.plane(1), image.plane(2), crop)
    YuvImage(bytes, ImageFormat.NV21, crop.width, crop.height, null)
}

fun YuvImage.jpeg(): ByteArray? =
    ByteArrayOutputStream().takeIf { compressToJpeg(Rect(0, 0, width, height), 80, it) }?.toByteArray()
