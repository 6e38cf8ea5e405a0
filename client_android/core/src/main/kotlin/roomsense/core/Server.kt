package roomsense.core

import okhttp3.HttpUrl
import okhttp3.HttpUrl.Companion.toHttpUrlOrNull
import java.net.URLDecoder
import java.net.URLEncoder

/** A server and how to trust it: by the certificate with this [sha256], or else by the system's authorities. */
data class Server(
    val host: String,
    val port: Int = DEFAULT_PORT,
    val token: String? = null,
    val sha256: String? = null,
    val tls: Boolean = true,
) {
    init {
        require(tls || host in LOOPBACK) { "ws:// is for localhost only: use the pairing link of `serve --lan`" }
        require(sha256 == null || (tls && FINGERPRINT.matches(sha256))) { "sha256 must be 64 hex digits, with TLS" }
    }

    val address: String get() = if (':' in host) "[$host]:$port" else "$host:$port"

    /** What [parse] reads back. It holds the token. */
    val link: String get() {
        val scheme = if (sha256 != null) {
            "roomsense"
        } else if (tls) {
            "wss"
        } else {
            "ws"
        }
        val fields = listOfNotNull(token?.let { "token=${escaped(it)}" }, sha256?.let { "sha256=$it" })
        return "$scheme://$address#${fields.joinToString("&")}"
    }

    override fun toString(): String = address

    internal fun url(room: String?): HttpUrl = HttpUrl.Builder()
        .scheme(if (tls) "https" else "http").host(host).port(port).encodedPath("/v1/stream")
        .apply { if (room != null) addQueryParameter("room", room) }
        .build()

    companion object {
        const val DEFAULT_PORT = 8765
        private val LOOPBACK = setOf("localhost", "127.0.0.1", "::1")
        private val FINGERPRINT = Regex("[0-9a-f]{64}")
        private val FORM = Regex("(?:(roomsense|wss?)://)?([^/?#@\\s]+)(?:/|/v1/stream)?(?:#(.*))?")
        private val PORT = Regex(":\\d+$")

        /** A pairing link, a `ws://` or `wss://` URL, or `HOST[:PORT]`. Errors never quote it: it may hold a token. */
        fun parse(text: String): Server {
            val form = "expected roomsense://HOST:PORT#token=T&sha256=H, wss://HOST:PORT or HOST:PORT"
            val (scheme, address, fragment) = requireNotNull(FORM.matchEntire(text.trim())) { form }.destructured
            val url = requireNotNull("${if (scheme == "ws") "http" else "https"}://$address".toHttpUrlOrNull()) { form }
            val fields = fragment.split('&').associate { it.substringBefore('=') to it.substringAfter('=', "") }
            val sha256 = fields["sha256"]?.lowercase()
            require(scheme != "roomsense" || sha256 != null) { "the pairing link lacks its sha256: copy all of it" }
            val port = if (scheme.startsWith("ws") || PORT.containsMatchIn(address)) url.port else DEFAULT_PORT
            return Server(url.host, port, fields["token"]?.ifEmpty { null }?.let(::unescaped), sha256, scheme != "ws")
        }

        // Unlike in a form, a plus sign in a link stands for itself.
        private fun escaped(text: String): String = URLEncoder.encode(text, "UTF-8").replace("+", "%20")

        private fun unescaped(text: String): String = try {
            URLDecoder.decode(text.replace("+", "%2B"), "UTF-8")
        } catch (_: IllegalArgumentException) {
            throw IllegalArgumentException("the link's token has a % without two hex digits")
        }
    }
}
