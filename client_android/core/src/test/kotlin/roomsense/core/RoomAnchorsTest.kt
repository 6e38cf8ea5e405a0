package roomsense.core

import kotlin.random.Random
import kotlin.test.Test
import kotlin.test.assertEquals
import kotlin.test.assertFalse
import kotlin.test.assertNull
import kotlin.test.assertTrue

class FakeAnchor(override var pose: Pose?) : Anchor {
    override var isStopped = false
    var isDetached = false

    override fun detach() {
        isDetached = true
    }
}

class RoomAnchorsTest {
    private val placed = ArrayList<FakeAnchor>()
    private val anchors = RoomAnchors { FakeAnchor(turned(0.0, it.x, it.y, it.z)).also(placed::add) }

    private fun inRoom(eye: Vector) = anchors.roomFromWorld(eye)?.times(eye)?.toList()

    @Test
    fun `a long walk keeps its coordinates while the world is revised at every step`() {
        val random = Random(1)
        var world = turned(0.0, 3.0, 1.0, -2.0)
        for (metres in 0..21) {
            val truth = Vector(metres * 0.6, 0.0, metres * 0.8)
            assertClose(truth.toList(), inRoom(world * truth)!!)
            val shift = turned(random.nextDouble(-3.0, 3.0), random.nextDouble(), random.nextDouble(), 1.0)
            world = shift * world
            placed.forEach { it.pose = shift * it.pose!! }
        }
        assertTrue(placed.size in 5..6)
    }

    @Test
    fun `a far anchor's error does not reach the camera`() {
        inRoom(Vector(0.0, 0.0, 0.0))
        inRoom(Vector(6.0, 0.0, 0.0))
        placed[0].pose = turned(0.1)
        assertClose(listOf(7.0, 0.0, 0.0), inRoom(Vector(7.0, 0.0, 0.0))!!)
    }

    @Test
    fun `a paused anchor is waited for, and a stopped one loses the room`() {
        val eye = Vector(1.0, 2.0, 3.0)
        assertFalse(anchors.isLost)
        inRoom(Vector(0.0, 0.0, 0.0))
        placed[0].pose = null
        assertNull(inRoom(eye))
        assertFalse(anchors.isLost)
        placed[0].isStopped = true
        assertTrue(anchors.isLost)
        anchors.clear()
        assertClose(listOf(0.0, 0.0, 0.0), inRoom(eye)!!)
        assertEquals(listOf(true, false), placed.map { it.isDetached })
    }
}
