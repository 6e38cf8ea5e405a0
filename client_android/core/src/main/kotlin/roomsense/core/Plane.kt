package roomsense.core

import java.nio.ByteBuffer
import kotlin.math.roundToInt

data class Crop(val left: Int, val top: Int, val width: Int, val height: Int) {
    companion object {
        /**
         * The part of a camera image that depth covers. [corners] holds x and y of depth's top left and bottom right
         * in image pixels. Edges are even, because two pixels each way share their chroma.
         */
        fun ofDepthView(corners: FloatArray, imageWidth: Int, imageHeight: Int): Crop? {
            val (left, top, right, bottom) = corners.map { 2 * (it / 2).roundToInt() }
            val isInside =
                left in 0 until right && top in 0 until bottom && right <= imageWidth && bottom <= imageHeight
            return if (isInside) Crop(left, top, right - left, bottom - top) else null
        }
    }
}

/** One plane of an Android `Image`. Strides are in bytes, and the last row may lack its padding. */
class Plane(private val buffer: ByteBuffer, private val rowStride: Int, private val pixelStride: Int) {
    /** A copy without padding. ARCore's depth is little-endian already, so its bytes go as they are. */
    fun packed(width: Int, height: Int, bytesPerPixel: Int): ByteArray =
        ByteArray(width * height * bytesPerPixel).also {
            copy(Crop(0, 0, width, height), bytesPerPixel, it, start = 0, step = bytesPerPixel)
        }

    internal fun copy(crop: Crop, bytesPerPixel: Int, target: ByteArray, start: Int, step: Int) {
        val source = buffer.duplicate()
        val line = ByteArray((crop.width - 1) * pixelStride + bytesPerPixel)
        val first = crop.top * rowStride + crop.left * pixelStride
        val end = first + (crop.height - 1) * rowStride + line.size
        require(pixelStride >= bytesPerPixel && rowStride >= line.size && end <= source.limit()) {
            "a plane of ${source.limit()} bytes with strides $rowStride and $pixelStride does not hold $crop"
        }
        for (row in 0 until crop.height) {
            val at = start + row * crop.width * step
            source.position(first + row * rowStride)
            if (pixelStride == bytesPerPixel && step == bytesPerPixel) {
                source.get(target, at, line.size)
                continue
            }
            source.get(line)
            for (column in 0 until crop.width) {
                for (byte in 0 until bytesPerPixel) {
                    target[at + column * step + byte] = line[column * pixelStride + byte]
                }
            }
        }
    }
}

/** Part of a `YUV_420_888` image, planar or interleaved, as the NV21 that Android's JPEG encoder takes. */
fun nv21(y: Plane, u: Plane, v: Plane, crop: Crop): ByteArray {
    require((crop.left or crop.top or crop.width or crop.height) % 2 == 0) { "$crop must have even edges" }
    val pixels = crop.width * crop.height
    val half = Crop(crop.left / 2, crop.top / 2, crop.width / 2, crop.height / 2)
    return ByteArray(pixels * 3 / 2).also {
        y.copy(crop, 1, it, start = 0, step = 1)
        v.copy(half, 1, it, start = pixels, step = 2)
        u.copy(half, 1, it, start = pixels + 1, step = 2)
    }
}
