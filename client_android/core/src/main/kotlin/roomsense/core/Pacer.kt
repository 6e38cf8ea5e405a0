package roomsense.core

/** Which of the camera's frames to send, by their timestamps in nanoseconds. Use one thread. */
class Pacer(private val imageEveryNanos: Long = 200_000_000) {
    private var lastDepth = 0L
    private var lastImage: Long? = null

    /**
     * Between its estimates, ARCore repeats the last depth image under the same timestamp. Sent again, one
     * measurement would count several times in the room's memory.
     */
    fun takeDepth(timestamp: Long): Boolean = (timestamp != 0L && timestamp != lastDepth).also { lastDepth = timestamp }

    fun takeImage(timestamp: Long): Boolean {
        val isDue = lastImage?.let { timestamp - it !in 0 until imageEveryNanos } ?: true
        if (isDue) lastImage = timestamp
        return isDue
    }
}
