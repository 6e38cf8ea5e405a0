package roomsense.core

import org.json.JSONObject
import java.nio.ByteBuffer
import kotlin.test.Test
import kotlin.test.assertContentEquals
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.test.assertIs
import kotlin.test.assertNull

class VectorsTest {
    private val vectors = JSONObject(repository.resolve("tests/vectors/vectors.json").readText())

    private fun vector(from: String, type: String) =
        vectors.objects("messages").single { it["from"] == from && it.at("message")["type"] == type }

    private fun received(type: String) = Wire.read(vector("server", type).bytes("bytes"))

    private fun JSONObject.pose() = Pose.of(floats("position"), floats("quaternion"))

    private fun JSONObject.packed(bytesPerPixel: Int): ByteArray {
        val buffer = bytes("data").let { ByteBuffer.allocateDirect(it.size).put(it) }
        return Plane(buffer, getInt("row_stride"), getInt("pixel_stride"))
            .packed(getInt("width"), getInt("height"), bytesPerPixel)
    }

    @Test
    fun `what ARCore gives becomes the expected frame`() {
        val cases = vectors.objects("frames").filter { it["platform"] == "arcore" }
        assertEquals(5, cases.size)
        for (case in cases) {
            val (given, expected) = case.at("given") to case.at("frame")
            val depth = given.at("depth")
            val pose = given.at("pose").pose()
            val anchors = RoomAnchors(FakeAnchor(given.at("anchor").pose())) { null }
            val camera = Camera(
                given.at("texture_intrinsics").intrinsics().resized(depth.getInt("width"), depth.getInt("height")),
                anchors.roomFromWorld(pose.position)!! * pose,
            )
            val frame = Frame(camera, depth.packed(2), given.optJSONObject("confidence")?.packed(1))

            fun Camera.numbers() =
                with(intrinsics) { listOf(1.0 * width, 1.0 * height, fx, fy, cx, cy) } + this.pose.rows
            assertClose(expected.at("camera").camera().numbers(), camera.numbers())
            assertContentEquals(expected.bytes("depth"), frame.depth)
            assertContentEquals(expected.takeIf { it.has("confidence") }?.bytes("confidence"), frame.confidence)
            given.optJSONObject("image")?.apply {
                val (left, top, width, height) = case.numbers("image_crop").map(Double::toInt)
                val crop = Crop.ofDepthView(floats("depth_corners"), getInt("width"), getInt("height"))
                assertEquals(Crop(left, top, width, height), crop)
            }
        }
    }

    @Test
    fun `the pixels of every platform's frame land on their world points`() {
        for (case in vectors.objects("frames")) {
            val frame = case.at("frame").let { Frame(it.at("camera").camera(), it.bytes("depth")) }
            for (point in case.objects("points")) {
                assertClose(point.numbers("world"), frame.point(point.getInt("u"), point.getInt("v"))!!.toList(), 0.002)
            }
        }
    }

    @Test
    fun `messages are written to the byte`() {
        val options = Options(labels = "arkit", budgetMs = 16.5, fuse = true, space = "door")
        val frame = vector("client", "frame").at("message").run {
            Frame(at("camera").camera(), bytes("depth"), bytes("confidence"), time = getDouble("time"))
        }
        val written = mapOf(
            "hello" to Wire.hello(options, "sésame", "5f3a"),
            "frame" to Wire.frame(70000, frame, Wire.Arrays(frame, isCompressed = false), 69998L to 81.5),
            "scene" to Wire.message("scene"),
            "reset" to Wire.message("reset"),
        )
        for ((type, bytes) in written) assertContentEquals(vector("client", type).bytes("bytes"), bytes, type)
    }

    @Test
    fun `arrays are compressed and unpacked as the protocol says`() = with(vectors.at("compression")) {
        assertContentEquals(bytes("residuals"), Compression.depthResiduals(bytes("depth"), getInt("width")))
        val answer = assertIs<Labels>(Wire.read(bytes("answer")))
        assertContentEquals(bytes("labels") + bytes("confidence"), answer.labels + answer.confidence)
    }

    @Test
    fun `an answer that unpacks to more than any frame is refused`() {
        assertFailsWith<IllegalArgumentException> { Compression.inflate(Compression.deflate(ByteArray(2 shl 20))) }
    }

    @Test
    fun `messages are read`() {
        val classes = listOf(LabelClass("none", 0x808080), LabelClass("wall", 0xAEC7E8))
        val ready = Ready(1, "5f3a", "sparse", classes, 33.0, 2, 32L shl 20, true, null, 3, null, "deflate", true)
        assertEquals(ready, received("ready"))
        with(assertIs<Labels>(received("labels"))) {
            assertEquals(listOf(1, 255, 240, 0), (labels + confidence).map { it.unsigned })
            assertEquals(listOf<Any>(70000L, 1, "sparse", 3L, false), listOf(id, kept, source, epoch, overBudget))
            assertEquals(listOf(6.0, 9.5), listOf(timing["segment"], timing["total"]))
            assertEquals(listOf<Any?>(4, true, 2500.5), listOf(window, wantsImage, keyframeLagMs))
        }
        assertEquals("superseded" to 5_000_000_000, assertIs<Failure>(received("dropped")).run { code to id })
        assertEquals(Failure("bad_pose", "camera.pose is mirrored", 7), received("error"))
        val square = listOf(0.0 to 0.0, 0.0 to 2.0, 1.5 to 2.0, 1.5 to 0.0).map { (x, z) -> Vector(x, 0.0, z) }
        val top = Surface(1, "top", Vector(0.0, 1.0, 0.0), square, 3.0, 2)
        val table = SceneObject(2, 1, 0.75, Vector(0.75, -0.375, 1.0), Vector(1.5, 0.75, 2.0), -0.5)
        assertEquals(Scene(3, listOf(top), listOf(table)), received("scene"))
        assertEquals(ResetDone, received("reset"))
        assertNull(Wire.read(Wire.message("added_later")))
    }
}
