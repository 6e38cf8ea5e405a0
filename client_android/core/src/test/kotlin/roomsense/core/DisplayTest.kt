package roomsense.core

import kotlin.math.PI
import kotlin.test.Test
import kotlin.test.assertEquals
import kotlin.test.assertNull

class DisplayTest {
    private val red = LabelClass("red", 0xFF0000)
    private val teal = LabelClass("teal", 0x0033FF)

    private fun answer(frame: Frame, labels: List<Int>, milliseconds: Double = 0.0): Answer {
        val bytes = labels.map(Int::toByte).toByteArray()
        val timing = mapOf("total" to milliseconds / 2)
        val message = Labels(0, bytes, bytes, 0, "sparse", 0, timing, overBudget = milliseconds > 90)
        return Answer(frame, message, listOf(red, teal), milliseconds)
    }

    // Turned to the left, the camera has its wall at x = -2.
    private val pose = turned(PI / 2, y = 1.0)
    private val points = LabelledPoints(answer(wall(pose = pose), listOf(1, 0, 0, 0, 255, 0, 0, 0)))

    @Test
    fun `labels become coloured points in the room`() {
        assertEquals(7, points.points.size)
        assertClose(listOf(-2.0, 1.25, 0.75, 0.0, 0.2, 1.0), points.vertices().take(6).map(Float::toDouble))
        assertEquals(listOf(red, teal), points.legend())
    }

    @Test
    fun `a large frame is thinned`() {
        assertEquals(80 * 60, LabelledPoints(answer(wall(640, 480), List(640 * 480) { 0 }), most = 5000).points.size)
    }

    @Test
    fun `a tap names the point under it, and nothing that is far off or behind`() {
        // With x and y over -z as the projection, the teal point is at 125 and 87.5 of a 400 x 200 view.
        fun seenFrom(eye: Pose) = eye.inverse().columns.also { for (at in 3..15 step 4) it[at] = -it[at - 1] }
        assertEquals(teal, points.pick(seenFrom(pose), 400, 200, 128f, 85f, reach = 10f))
        assertEquals(red, points.pick(seenFrom(pose), 400, 200, 275f, 112f, reach = 10f))
        assertNull(points.pick(seenFrom(pose), 400, 200, 125f, 112f, reach = 10f))
        assertNull(points.pick(seenFrom(turned(-PI / 2, y = 1.0)), 400, 200, 200f, 100f, reach = 1000f))
    }

    @Test
    fun `latency covers the latest answers only`() {
        val window = LatencyWindow(100)
        val times = List(50) { 9000.0 } + (1..100).shuffled(java.util.Random(1)).map(Int::toDouble)
        assertEquals(Latency(50.0, 95.0, 25.0, 0.1), times.map { window.add(answer(wall(), listOf(), it)) }.last())
    }
}
