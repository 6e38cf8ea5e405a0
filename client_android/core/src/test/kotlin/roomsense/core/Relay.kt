package roomsense.core

import java.net.InetAddress
import java.net.ServerSocket
import java.net.Socket
import java.util.concurrent.CopyOnWriteArrayList
import kotlin.concurrent.thread

/** A network on loopback that can fail. */
class Relay(target: Server) : AutoCloseable {
    private val listener = ServerSocket(0, 8, InetAddress.getByName(target.host))
    private val clients = CopyOnWriteArrayList<Socket>()
    private val upstreams = CopyOnWriteArrayList<Socket>()
    val server = target.copy(port = listener.localPort)

    init {
        quietly {
            while (true) {
                val client = listener.accept().also(clients::add)
                val upstream = Socket(target.host, target.port).also(upstreams::add)
                quietly { client.getInputStream().copyTo(upstream.getOutputStream()) }
                quietly { upstream.getInputStream().copyTo(client.getOutputStream()) }
            }
        }
    }

    /** As when a phone leaves the Wi-Fi, the server is not told. */
    fun cut() = clients.forEach(Socket::close)

    override fun close() {
        listener.close()
        (clients + upstreams).forEach(Socket::close)
    }

    private fun quietly(act: () -> Unit) = thread(isDaemon = true) { runCatching(act) }
}
