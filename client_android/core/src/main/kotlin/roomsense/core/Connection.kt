package roomsense.core

import okhttp3.HttpUrl
import okhttp3.OkHttpClient
import okhttp3.Request
import okhttp3.Response
import okhttp3.WebSocket
import okhttp3.WebSocketListener
import okio.ByteString
import okio.ByteString.Companion.toByteString

/** One WebSocket. Its callbacks run on OkHttp's threads; [onEnd] gets the state that the client is left in. */
internal class Connection(
    transport: OkHttpClient,
    url: HttpUrl,
    private val onMessage: (Connection, Message) -> Unit,
    private val onEnd: (Connection, State) -> Unit,
) {
    /** An error that belongs to no frame explains the close that follows it. */
    @Volatile private var lastError: Failure? = null
    private val socket = transport.newWebSocket(Request.Builder().url(url).build(), Events())

    /** OkHttp closes a socket whose queue would overflow, so such a message is held back. */
    fun send(message: ByteArray): Boolean =
        socket.queueSize() + message.size <= QUEUE_BYTES && socket.send(message.toByteString())

    fun close() {
        socket.close(NORMAL, null)
    }

    private inner class Events : WebSocketListener() {
        override fun onMessage(webSocket: WebSocket, bytes: ByteString) {
            val message = try {
                Wire.read(bytes.toByteArray()) ?: return
            } catch (error: Exception) {
                return end(refusal("bad_answer", "the server's answer cannot be read: $error"))
            }
            if (message is Ready && message.protocol != Wire.VERSION) {
                return end(refusal("bad_answer", "the server speaks protocol ${message.protocol}: update the app"))
            }
            lastError = (message as? Failure)?.takeIf { it.id == null }
            onMessage(this@Connection, message)
        }

        override fun onClosing(webSocket: WebSocket, code: Int, reason: String) {
            webSocket.close(NORMAL, null)
            val failure = lastError ?: Failure("disconnected", "the server closed with code $code $reason".trim())
            end(
                when {
                    code == POLICY_VIOLATION -> State.Refused(failure)
                    failure.code == "idle" -> State.Idle
                    else -> State.Retrying(failure)
                },
            )
        }

        override fun onFailure(webSocket: WebSocket, t: Throwable, response: Response?) = end(
            when {
                t.isAboutCertificate() -> refusal("bad_certificate", "the server is not trusted: ${t.message}")

                response != null && response.code in 200..499 && response.code !in PASSING_STATUSES ->
                    refusal("bad_address", "the address answers with HTTP ${response.code}, not with a stream")

                else -> State.Retrying(Failure("disconnected", t.message ?: "the connection was cut"))
            },
        )

        private fun refusal(code: String, message: String): State = State.Refused(Failure(code, message))

        private fun end(state: State) = onEnd(this@Connection, state)
    }

    companion object {
        const val QUEUE_BYTES = 16L shl 20
        private const val NORMAL = 1000
        private const val POLICY_VIOLATION = 1008
        private val PASSING_STATUSES = setOf(408, 429)
    }
}
