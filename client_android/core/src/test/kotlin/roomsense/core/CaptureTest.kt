package roomsense.core

import java.nio.ByteBuffer
import kotlin.random.Random
import kotlin.test.Test
import kotlin.test.assertContentEquals
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.test.assertNull

class CaptureTest {
    private fun plane(pixels: List<List<Byte>>, pixelStride: Int, padding: Int): Plane {
        val rowStride = pixels[0].size * pixelStride + padding
        val buffer = ByteBuffer.allocateDirect(pixels.size * rowStride - padding - pixelStride + 1)
        pixels.forEachIndexed { row, line ->
            line.forEachIndexed { column, value -> buffer.put(row * rowStride + column * pixelStride, value) }
        }
        return Plane(buffer, rowStride, pixelStride)
    }

    @Test
    fun `any crop of planar or interleaved YUV becomes NV21`() = repeat(200) { seed ->
        val random = Random(seed)
        val (width, height) = List(2) { random.nextInt(1, 9) }
        val (y, u, v) = listOf(2, 1, 1).map { scale ->
            List(scale * height) { random.nextBytes(scale * width).toList() }
        }
        val (columns, rows) = listOf(width, height).map { size ->
            random.nextInt(size).let { it..random.nextInt(it, size) }
        }
        val crop = Crop(2 * columns.first, 2 * rows.first, 2 * columns.count(), 2 * rows.count())
        val luma = y.drop(crop.top).take(crop.height).flatMap { it.drop(crop.left).take(crop.width) }
        val chroma = rows.flatMap { row -> columns.flatMap { listOf(v[row][it], u[row][it]) } }
        val (stride, padding) = random.nextInt(1, 3) to random.nextInt(5)
        val actual = nv21(plane(y, 1, padding), plane(u, stride, padding), plane(v, stride, padding), crop)
        assertContentEquals((luma + chroma).toByteArray(), actual, "seed $seed")
    }

    @Test
    fun `a crop has even edges, and is null where depth's view is not inside the image`() {
        assertEquals(Crop(0, 96, 640, 288), Crop.ofDepthView(floatArrayOf(-0.01f, 96.4f, 640.01f, 383.6f), 640, 480))
        assertNull(Crop.ofDepthView(FloatArray(4), 640, 480)) // What ARCore leaves for an old frame.
        assertNull(Crop.ofDepthView(floatArrayOf(0f, -60f, 640f, 420f), 640, 360))
    }

    @Test
    fun `buffers of the wrong size are refused`() {
        assertFailsWith<IllegalArgumentException> { Plane(ByteBuffer.allocate(15), 8, 2).packed(4, 2, 2) }
        assertFailsWith<IllegalArgumentException> { Plane(ByteBuffer.allocate(16), 4, 1).packed(4, 2, 2) }
        assertFailsWith<IllegalArgumentException> { Frame(wall().camera, ByteArray(8)) }
        assertFailsWith<IllegalArgumentException> { Frame(wall().camera, ByteArray(16), ByteArray(16)) }
    }

    @Test
    fun `repeated depth is skipped, and images are thinned`() {
        assertEquals(listOf(false, true, false, true), listOf(0L, 5, 5, 9).map(Pacer()::takeDepth))
        assertEquals(listOf(100L, 112, 122), listOf(100L, 106, 112, 121, 122).filter(Pacer(10)::takeImage))
    }
}
