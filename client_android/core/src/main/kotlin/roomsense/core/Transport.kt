package roomsense.core

import okhttp3.OkHttpClient
import okhttp3.Request
import okio.ByteString.Companion.toByteString
import java.io.IOException
import java.net.InetAddress
import java.net.Proxy
import java.net.Socket
import java.security.cert.CertificateException
import java.security.cert.X509Certificate
import java.util.concurrent.TimeUnit
import javax.net.SocketFactory
import javax.net.ssl.SSLContext
import javax.net.ssl.SSLException
import javax.net.ssl.SSLPeerUnverifiedException
import javax.net.ssl.X509TrustManager

/**
 * The fingerprint of the certificate at this server's address, or null if the system's authorities vouch for it.
 * It proves nothing until the user has compared it with the server's own. Sends no token, and blocks.
 */
@Throws(IOException::class)
fun Server.offeredFingerprint(): String? {
    fun knock(builder: OkHttpClient.Builder) {
        val request = Request.Builder().url(url(null).newBuilder().encodedPath("/healthz").build())
        builder.build().newCall(request.header("Connection", "close").build()).execute().close()
    }
    val refusing = Pin(null)
    return try {
        knock(httpClient())
        null
    } catch (error: SSLException) {
        runCatching { knock(httpClient().trusting(refusing)) }
        refusing.offered ?: throw error
    }
}

internal fun Server.transport(): OkHttpClient = httpClient().apply { sha256?.let { trusting(Pin(it)) } }.build()

internal fun Throwable.isAboutCertificate(): Boolean =
    generateSequence(this) { it.cause }.any { it is CertificateException || it is SSLPeerUnverifiedException }

private fun httpClient(): OkHttpClient.Builder = OkHttpClient.Builder()
    .socketFactory(PromptSockets)
    .followRedirects(false) // The token is for this server alone.
    .connectTimeout(5, TimeUnit.SECONDS)
    .pingInterval(5, TimeUnit.SECONDS)
    .minWebSocketMessageToCompress(Long.MAX_VALUE)

// The pin names the server, so its address may change without a new certificate.
private fun OkHttpClient.Builder.trusting(pin: Pin): OkHttpClient.Builder {
    val context = SSLContext.getInstance("TLS").apply { init(null, arrayOf(pin), null) }
    return sslSocketFactory(context.socketFactory, pin).hostnameVerifier { _, _ -> true }.proxy(Proxy.NO_PROXY)
}

/** OkHttp's own pinner hashes the key, not the certificate, and wants an authority's signature as well. */
private class Pin(private val sha256: String?) : X509TrustManager {
    @Volatile var offered: String? = null

    override fun checkServerTrusted(chain: Array<X509Certificate>, authType: String) {
        val fingerprint = chain.first().encoded.toByteString().sha256().hex()
        offered = fingerprint
        if (fingerprint != sha256) throw CertificateException("the certificate is not the one in the pairing link")
    }

    override fun checkClientTrusted(chain: Array<X509Certificate>, authType: String): Unit =
        throw CertificateException("this is a client")

    override fun getAcceptedIssuers(): Array<X509Certificate> = emptyArray()
}

/** OkHttp leaves Nagle's algorithm on, which holds a frame's tail back until its head is acknowledged. */
private object PromptSockets : SocketFactory() {
    override fun createSocket(): Socket = Socket().prompt()

    override fun createSocket(host: String, port: Int): Socket = Socket(host, port).prompt()

    override fun createSocket(host: InetAddress, port: Int): Socket = Socket(host, port).prompt()

    override fun createSocket(host: String, port: Int, from: InetAddress, fromPort: Int): Socket =
        Socket(host, port, from, fromPort).prompt()

    override fun createSocket(host: InetAddress, port: Int, from: InetAddress, fromPort: Int): Socket =
        Socket(host, port, from, fromPort).prompt()

    private fun Socket.prompt(): Socket = apply { tcpNoDelay = true }
}
