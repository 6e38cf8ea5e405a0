package roomsense.core

import java.io.ByteArrayOutputStream
import java.util.zip.Deflater
import java.util.zip.DeflaterOutputStream
import java.util.zip.InflaterInputStream

/** Lossless compression of a frame's arrays and of its answer's. docs/protocol.md has the format. */
internal object Compression {
    const val NAME = "deflate"
    private const val MOST_READINGS = 1 shl 20
    private const val PIECE_BYTES = 1 shl 16

    fun deflate(bytes: ByteArray): ByteArray {
        val (packed, deflater) = ByteArrayOutputStream() to Deflater(Deflater.BEST_SPEED)
        try {
            DeflaterOutputStream(packed, deflater, PIECE_BYTES).use { it.write(bytes) }
        } finally {
            deflater.end()
        }
        return packed.toByteArray()
    }

    fun inflate(bytes: ByteArray): ByteArray = InflaterInputStream(bytes.inputStream()).use { stream ->
        val (unpacked, piece) = ByteArrayOutputStream() to ByteArray(PIECE_BYTES)
        for (count in generateSequence { stream.read(piece).takeIf { it >= 0 } }) {
            unpacked.write(piece, 0, count)
            require(unpacked.size() <= MOST_READINGS) { "an array unpacks to more than a frame may have" }
        }
        unpacked.toByteArray()
    }

    /** What each reading's neighbours do not predict: the low bytes, and then the high ones. */
    fun depthResiduals(depth: ByteArray, width: Int): ByteArray {
        fun reading(index: Int) = if (index < 0) 0 else depth[2 * index].unsigned + 256 * depth[2 * index + 1].unsigned
        val (planes, count) = ByteArray(depth.size) to depth.size / 2
        var lastStep = 0
        for (index in 0 until count) {
            val step = reading(index) - reading(index - width)
            val residual = (step - if (index % width == 0) 0 else lastStep).toShort().toInt()
            val folded = (residual shl 1) xor (residual shr 15)
            planes[index] = folded.toByte()
            planes[count + index] = (folded shr 8).toByte()
            lastStep = step
        }
        return planes
    }

    fun fromDifferences(steps: ByteArray): ByteArray = steps.apply {
        for (index in 1 until size) this[index] = (this[index] + this[index - 1]).toByte()
    }
}
