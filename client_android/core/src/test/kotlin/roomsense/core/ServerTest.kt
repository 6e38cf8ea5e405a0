package roomsense.core

import kotlin.test.Test
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.test.assertFalse

class ServerTest {
    private val sha256 = "0123456789abcdef".repeat(4)

    @Test
    fun `links and addresses are read, and written back`() {
        val cases = mapOf(
            " roomsense://192.168.1.9:9000#token=a+b%26%20%C3%A9=&sha256=${sha256.uppercase()}\n" to
                Server("192.168.1.9", 9000, "a+b& é=", sha256),
            "roomsense://[fd00::1]:443/#sha256=$sha256&later=1" to Server("fd00::1", 443, null, sha256),
            "wss://rooms.example/v1/stream#token=t" to Server("rooms.example", 443, "t"),
            "ws://localhost:8765/v1/stream" to Server("localhost", tls = false),
            "desk.local" to Server("desk.local"),
            "[fd00::1]" to Server("fd00::1"),
            "10.0.0.2:81" to Server("10.0.0.2", 81),
        )
        for ((text, server) in cases) {
            assertEquals(server.link, Server.parse(text).link)
            assertEquals(server, Server.parse(server.link))
        }
    }

    @Test
    fun `a bad link is refused without showing its token`() {
        val links = listOf(
            "",
            "roomsense://desk:8765#token=secret",
            "roomsense://desk:8765#token=secret&sha256=abc",
            "roomsense://desk:8765#token=secret%zz&sha256=$sha256",
            "roomsense://desk:99999#token=secret&sha256=$sha256",
            "roomsense://secret@desk:8765#sha256=$sha256",
            "ws://192.168.1.9:8765#token=secret",
            "ws://localhost:8765#token=secret&sha256=$sha256",
            "https://desk:8765/#token=secret",
        )
        for (link in links) {
            assertFalse("secret" in assertFailsWith<IllegalArgumentException>(link) { Server.parse(link) }.toString())
        }
        assertFalse("secret" in Server("desk", token = "secret").toString())
    }

    @Test
    fun `a room's name stays one parameter`() {
        assertEquals("https://desk:8765/v1/stream?room=a%26b%3D%23%2B", Server("desk").url("a&b=#+").toString())
    }
}
