package roomsense.core

import org.json.JSONObject
import org.junit.AfterClass
import org.junit.BeforeClass
import java.awt.image.BufferedImage
import java.io.ByteArrayOutputStream
import java.nio.file.Files
import java.util.Base64
import java.util.concurrent.LinkedBlockingQueue
import javax.imageio.ImageIO
import kotlin.concurrent.thread
import kotlin.math.abs
import kotlin.test.Test
import kotlin.test.assertContentEquals
import kotlin.test.assertEquals
import kotlin.test.assertFalse
import kotlin.test.assertIs
import kotlin.test.assertNotEquals
import kotlin.test.assertTrue

/** Against `roomsense serve --lan` on loopback, of which these tests know only the link that it prints. */
class RealServerTest {
    private fun Scene.floorArea() = surfaces.filter { it.kind == "floor" }.sumOf { it.area }

    @Test
    fun `a generated room gets its floor back`() = Probe(server).use { probe ->
        val floor = probe.ready().classes.indexOfFirst { it.name == "floor" }
        val answers = room.map { probe.label(it.frame) }
        val said = answers.flatMap { answer -> answer.labels.labels.map { it.unsigned == floor } }
        val pairs = said.zip(room.flatMap { it.isFloor })
        val overlap = pairs.count { (a, b) -> a && b }.toDouble() / pairs.count { (a, b) -> a || b }
        assertTrue(overlap > 0.9, "intersection over union is $overlap")

        val drawn = answers.map(::LabelledPoints).flatMap { it.points.zip(it.classes) }
        val heights = drawn.filter { (_, label) -> label.name == "floor" }.map { (point, _) -> abs(point.y) }
        assertTrue(heights.count { it < 0.01 } > 0.9 * heights.size)

        val surface = probe.scene().surfaces.filter { it.kind == "floor" }.maxBy { it.area }
        assertTrue(surface.area > 2 && surface.normal.y > 0.99 && surface.polygon.all { abs(it.y) < 0.05 }, "$surface")
    }

    @Test
    fun `compression changes no label, and confidence can be left out`() {
        fun labels(options: Options) = Probe(server, options.copy(budgetMs = 0.0)).use {
            assertEquals(options.compress, it.ready().compression != null)
            it.label(room[0].frame).labels
        }
        val (packed, plain) = labels(Options()) to labels(Options(compress = false))
        assertContentEquals(plain.labels + plain.confidence, packed.labels + packed.confidence)
        assertContentEquals(plain.labels, labels(Options(confidence = false)).run { labels + confidence })
    }

    @Test
    fun `another certificate and another token are refused for good`() {
        fun refusal(wrong: Server) = Probe(wrong).use { it.await<State.Refused>().failure.code }
        assertEquals("bad_certificate", refusal(server.copy(sha256 = "0".repeat(64))))
        assertEquals("bad_certificate", refusal(server.copy(sha256 = null)))
        assertEquals("bad_token", refusal(server.copy(token = "wrong")))
    }

    @Test
    fun `a typed address shows the fingerprint of the link`() {
        assertEquals(server.sha256, Server.parse(server.address).offeredFingerprint())
    }

    @Test
    fun `a cut connection resumes with the room's memory`() = Relay(server).use { relay ->
        Probe(relay.server).use { probe ->
            val first = probe.ready()
            room.forEach { probe.label(it.frame) }
            val before = probe.scene()
            relay.cut()
            val second = probe.ready()
            assertEquals(listOf(false, true), listOf(first.resumed, second.resumed))
            assertEquals(first.session, second.session)
            assertTrue(before.floorArea() > 2)
            assertEquals(before.floorArea(), probe.scene().floorArea(), 0.01)
            assertEquals(before.epoch, probe.label(room[0].frame).labels.epoch)
        }
    }

    @Test
    fun `a reset forgets the room and the frames on their way`() = Probe(server).use { probe ->
        probe.ready()
        val epoch = room.map { probe.label(it.frame) }.last().labels.epoch
        synchronized(probe.client) {
            assertTrue(probe.client.send(room[0].frame))
            probe.client.reset()
        }
        assertEquals("reset", assertIs<Failure>(probe.outcomes.next()).code)
        assertEquals(0.0, probe.scene().floorArea())
        assertNotEquals(epoch, probe.label(room[0].frame).labels.epoch)
    }

    @Test
    fun `a named room is shared within one space`() = Probe(server, HALL).use { first ->
        assertEquals("hall", first.ready().room)
        room.forEach { first.label(it.frame) }
        Probe(server, HALL).use { assertTrue(it.scene().floorArea() > 2) }
        Probe(server, HALL.copy(space = "window")).use {
            assertEquals("bad_room", it.await<State.Refused>().failure.code)
        }
    }

    @Test
    fun `a bad frame is reported and the stream goes on`() = Probe(server).use { probe ->
        probe.ready()
        val good = room[0].frame
        assertTrue(probe.client.send(Frame(good.camera, good.depth, image = byteArrayOf(1, 2, 3))))
        assertEquals("bad_image", assertIs<Failure>(probe.outcomes.next()).code)
        assertFalse(probe.label(good).labels.overBudget)
    }

    private class View(json: JSONObject) {
        private val arrays = listOf("depth", "rgb", "floor").map { Base64.getDecoder().decode(json.getString(it)) }
        private val camera = json.at("camera").camera()
        val frame = Frame(camera, arrays[0], image = jpeg(arrays[1]))
        val isFloor = arrays[2].map { it > 0 }

        private fun jpeg(rgb: ByteArray): ByteArray {
            val (width, height) = camera.intrinsics
            val image = BufferedImage(width, height, BufferedImage.TYPE_INT_RGB)
            image.raster.setPixels(0, 0, width, height, IntArray(rgb.size) { rgb[it].unsigned })
            return ByteArrayOutputStream().also { ImageIO.write(image, "jpeg", it) }.toByteArray()
        }
    }

    companion object {
        private val HALL = Options(budgetMs = 0.0, room = "hall", space = "door")
        private val folder = Files.createTempDirectory("roomsense").toFile()
        private var process: Process? = null
        private lateinit var server: Server
        private lateinit var room: List<View>

        private fun python(vararg arguments: String): Process =
            ProcessBuilder("$repository/.venv/bin/python", *arguments).directory(repository).redirectErrorStream(true)
                .apply { environment().keys.removeAll { it.startsWith("ROOMSENSE_") } }.start()

        @BeforeClass
        @JvmStatic
        fun start() {
            val serve = "-m roomsense serve --lan --host 127.0.0.1 --port 0 --model sparse --state-dir".split(" ")
            val output = python(*serve.toTypedArray(), "$folder/state").also { process = it }.inputStream
            val links = LinkedBlockingQueue<String>()
            thread(isDaemon = true) {
                val log = StringBuilder()
                output.bufferedReader().forEachLine { line ->
                    Regex("roomsense://\\S+").find(line)?.let { links.put(it.value) } ?: log.appendLine(line)
                }
                links.put("the server stopped:\n$log")
            }
            val writer = python("tests/vectors/room.py", "$folder/room.json")
            val complaint = writer.inputStream.bufferedReader().readText()
            assertEquals(0, writer.waitFor(), complaint)
            room = JSONObject(folder.resolve("room.json").readText()).objects("frames").map(::View)
            server = Server.parse(links.next().also { assertTrue(it.startsWith("roomsense://"), it) })
        }

        @AfterClass
        @JvmStatic
        fun stop() {
            process?.apply { destroy() }?.waitFor()
            folder.deleteRecursively()
        }
    }
}
