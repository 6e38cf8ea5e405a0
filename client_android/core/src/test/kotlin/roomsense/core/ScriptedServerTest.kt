package roomsense.core

import okhttp3.WebSocket
import okhttp3.WebSocketListener
import okhttp3.mockwebserver.MockResponse
import okhttp3.mockwebserver.MockWebServer
import okio.ByteString
import okio.ByteString.Companion.toByteString
import org.json.JSONObject
import org.msgpack.core.MessagePack
import java.net.InetAddress
import java.util.concurrent.LinkedBlockingQueue
import kotlin.test.AfterTest
import kotlin.test.Test
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.test.assertFalse
import kotlin.test.assertIs
import kotlin.test.assertTrue

/** What the real server does only under load, after minutes, or never. */
class ScriptedServerTest {
    private val web = MockWebServer().apply { start(InetAddress.getByName("127.0.0.1"), 0) }
    private val server = Server("127.0.0.1", web.port, tls = false)

    private inner class Peer : WebSocketListener() {
        private val inbox = LinkedBlockingQueue<JSONObject>()

        @Volatile lateinit var socket: WebSocket

        init {
            web.enqueue(MockResponse().withWebSocketUpgrade(this))
        }

        override fun onMessage(webSocket: WebSocket, bytes: ByteString) {
            socket = webSocket
            inbox.put(JSONObject(MessagePack.newDefaultUnpacker(bytes.toByteArray()).unpackValue().toJson()))
        }

        override fun onClosing(webSocket: WebSocket, code: Int, reason: String) {
            webSocket.close(code, null)
        }

        fun take(type: String) = inbox.next().also { assertEquals(type, it["type"]) }

        fun say(type: String, vararg fields: Pair<String, Any>) =
            socket.send(Wire.message(type, *fields).toByteString())

        fun greet(protocol: Long = 1) = take("hello").also {
            say(
                "ready",
                "protocol" to protocol,
                "session" to "s",
                "model" to "m",
                "classes" to listOf<Any>(),
                "budget_ms" to 0L,
                "window" to 3L,
                "limits" to mapOf("message_bytes" to 1000L),
            )
        }

        fun hangUp(error: String, code: Int) {
            say("error", "code" to error, "message" to error)
            socket.close(code, null)
        }
    }

    @AfterTest
    fun stop() = web.shutdown()

    @Test
    fun `no more than the window is unanswered, and each frame has one outcome`() {
        val peer = Peer()
        Probe(server).use { probe ->
            assertFalse(probe.client.send(wall()))
            peer.greet()
            probe.ready()
            assertFailsWith<IllegalArgumentException> { probe.client.send(wall(40, 30)) }
            assertEquals(listOf(true, true, true, false), List(4) { probe.client.send(wall()) })
            peer.say("dropped", "id" to peer.take("frame").getLong("id"), "reason" to "superseded")
            assertEquals("superseded", assertIs<Failure>(probe.outcomes.next()).code)
            assertEquals(listOf(true, false), List(2) { probe.client.send(wall()) })
            probe.close()
            probe.await<State.Closed>()
            assertEquals(List(3) { "disconnected" }, probe.outcomes.map { (it as Failure).code })
        }
    }

    @Test
    fun `a proxy's error, a full server and a restart are all retried`() {
        web.enqueue(MockResponse().setResponseCode(503))
        val (full, stopping, last) = List(3) { Peer() }
        Probe(server).use { probe ->
            probe.await<State.Retrying>()
            full.take("hello")
            full.hangUp("server_full", 1013)
            assertEquals("server_full", probe.await<State.Retrying>().failure.code)
            assertFalse(stopping.greet().has("resume"))
            stopping.socket.close(1012, null)
            assertEquals("s", last.greet()["resume"])
        }
    }

    @Test
    fun `an idle client comes back with its next frame`() {
        val (first, second) = List(2) { Peer() }
        Probe(server).use { probe ->
            first.greet()
            probe.ready()
            first.hangUp("idle", 1001)
            probe.await<State.Idle>()
            assertTrue(probe.client.wantsFrame)
            assertFalse(probe.client.send(wall()))
            second.greet()
            probe.ready()
            assertTrue(probe.client.send(wall()))
        }
    }

    @Test
    fun `a reset that was never confirmed is sent again, and not into the named room`() {
        val (first, second) = List(2) { Peer() }
        Probe(server, Options(room = "hall", space = "door")).use { probe ->
            first.greet()
            probe.ready()
            probe.client.reset()
            first.take("reset")
            first.socket.close(1012, null)
            second.greet()
            second.take("reset")
            assertEquals(listOf("/v1/stream?room=hall", "/v1/stream"), List(2) { web.takeRequest().path })
        }
    }

    @Test
    fun `what is not a roomsense server is given up on, and a redirect is not followed`() {
        fun refusal(act: () -> Unit = {}) = Probe(server).use {
            act()
            it.await<State.Refused>().failure.code
        }
        web.enqueue(MockResponse().setResponseCode(307).setHeader("Location", "/elsewhere"))
        assertEquals("bad_address", refusal())
        Peer().apply { assertEquals("bad_answer", refusal { greet(protocol = 2) }) }
        Peer().apply { assertEquals("bad_answer", refusal { take("hello").also { say("ready") } }) }
        assertEquals(3, web.requestCount)
    }
}
