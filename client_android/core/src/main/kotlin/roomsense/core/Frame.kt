package roomsense.core

/** In pixels, whose centres are at whole numbers. */
data class Intrinsics(
    val width: Int,
    val height: Int,
    val fx: Double,
    val fy: Double,
    val cx: Double,
    val cy: Double,
) {
    /** The same view at another resolution. ARCore's depth has the view of its texture, not of its CPU image. */
    fun resized(width: Int, height: Int): Intrinsics {
        val sx = width.toDouble() / this.width
        val sy = height.toDouble() / this.height
        return Intrinsics(width, height, fx * sx, fy * sy, (cx + 0.5) * sx - 0.5, (cy + 0.5) * sy - 0.5)
    }
}

/** [pose] goes from the camera (x right, y up, looking along -z) to the room. */
class Camera(val intrinsics: Intrinsics, val pose: Pose)

/**
 * [depth] is little-endian uint16 millimetres and [confidence] a byte a pixel, both without padding.
 * [image] is a JPEG of [camera]'s view, or else of [imageCamera]'s. [time] is in seconds.
 */
class Frame(
    val camera: Camera,
    val depth: ByteArray,
    val confidence: ByteArray? = null,
    val image: ByteArray? = null,
    val imageCamera: Camera? = null,
    val time: Double? = null,
) {
    val pixels: Int = camera.intrinsics.width * camera.intrinsics.height

    init {
        require(depth.size == 2 * pixels) { "depth has ${depth.size} bytes; expected ${2 * pixels}, unpadded" }
        require(confidence == null || confidence.size == pixels) {
            "confidence has ${confidence?.size} bytes; expected $pixels, unpadded"
        }
    }

    /** Where a pixel lies in the room, or null if it has no reading. */
    fun point(column: Int, row: Int): Vector? = with(camera.intrinsics) {
        val at = 2 * (row * width + column)
        val metres = (depth[at].unsigned + 256 * depth[at + 1].unsigned) / 1000.0
        if (metres == 0.0) return null
        camera.pose * Vector(metres * (column - cx) / fx, -metres * (row - cy) / fy, -metres)
    }
}

internal val Byte.unsigned: Int get() = toInt() and 0xFF
