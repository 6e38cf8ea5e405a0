package roomsense.core

/** A platform's anchor. */
interface Anchor {
    /** In this frame's world coordinates, or null while it is not tracked. */
    val pose: Pose?

    /** It will never be tracked again. */
    val isStopped: Boolean

    fun detach()
}

/**
 * Room coordinates that stay put while the platform revises its world. They are those of the first anchor, set
 * upright. An anchor is less exact from afar, so more are placed along the way and the nearest is used.
 *
 * [place] makes an anchor at a point of the world, or gives null if it cannot. [origin] is a shared anchor, if any.
 * Use one thread.
 */
class RoomAnchors(origin: Anchor? = null, private val place: (Vector) -> Anchor?) {
    private val inRoom = LinkedHashMap<Anchor, Pose>()

    init {
        if (origin != null) inRoom[origin] = Pose.IDENTITY
    }

    /** The coordinates are gone for good: call [clear], and the client's `reset`. */
    val isLost: Boolean get() = inRoom.isNotEmpty() && inRoom.keys.all { it.isStopped }

    /** From this frame's world to the room, or null while no anchor is tracked. */
    fun roomFromWorld(eye: Vector): Pose? {
        if (inRoom.isEmpty()) inRoom[place(eye) ?: return null] = Pose.IDENTITY
        val tracked = inRoom.mapNotNull { (anchor, placed) -> anchor.pose?.let { it to placed } }
        val (nearest, placed) = tracked.minByOrNull { (pose, _) -> (pose.position - eye).length } ?: return null
        val roomFromWorld = placed * nearest.upright().inverse()
        if ((nearest.position - eye).length > SPACING_METRES) extend(eye, roomFromWorld)
        return roomFromWorld
    }

    fun clear() {
        inRoom.keys.forEach(Anchor::detach)
        inRoom.clear()
    }

    private fun extend(eye: Vector, roomFromWorld: Pose) {
        val anchor = place(eye) ?: return
        val pose = anchor.pose ?: return anchor.detach()
        inRoom[anchor] = roomFromWorld * pose.upright()
    }

    private companion object {
        const val SPACING_METRES = 4.0
    }
}
