package roomsense.app

import android.app.Activity
import android.app.AlertDialog
import android.text.InputType
import android.view.View
import android.widget.Button
import android.widget.EditText
import android.widget.LinearLayout
import roomsense.core.Server
import roomsense.core.offeredFingerprint
import java.io.File
import java.io.IOException
import kotlin.concurrent.thread

/** Chooses the server: by a link, by discovery or by a typed address. It is remembered for the next start. */
class Pairing(private val activity: Activity, private val connect: (Server) -> Unit) {
    private val file = File(activity.noBackupFilesDir, "pairing-v1") // It holds the token.
    private var dialog: AlertDialog? = null

    private val paired: Server? get() = runCatching { Server.parse(file.readText()) }.getOrNull()

    fun start(link: String?) {
        paired?.let(connect)
        when {
            link != null -> offer(link)
            paired == null -> choose()
        }
    }

    /** Any web page or app can open a link, so the camera goes nowhere new without the user's word. */
    fun offer(link: String) {
        val server = parsed(link) ?: return
        if (server == paired) return
        val question = "Whoever runs it will see what the camera sees."
        ask("Stream to $server?", question, null, "Connect") { pair(server) }
    }

    fun choose() {
        val field = field("Link or address", InputType.TYPE_TEXT_VARIATION_URI)
        val list = LinearLayout(activity).apply {
            orientation = LinearLayout.VERTICAL
            addView(field)
        }
        val seen = HashSet<String>()
        val discovery = Discovery(activity) { name, address ->
            val button = Button(activity).apply { text = "$name\n$address" }
            button.setOnClickListener { identify(address) }
            if (seen.add(address)) list.addView(button)
        }
        val help = "Run roomsense serve --lan and scan its QR code with the phone's camera app. " +
            "Or enter its link or address. Servers found on this network appear below."
        ask("Server", help, list, "Connect") { identify(field.text.toString()) }
        dialog?.setOnDismissListener { discovery.close() }
    }

    fun close() {
        dialog?.dismiss()
    }

    private fun identify(text: String) {
        val server = parsed(text) ?: return
        if (server.sha256 != null || !server.tls) return pair(server)
        ask("Reaching $server", null, null, null) {}
        val waiting = dialog
        thread {
            val next = try {
                server.copy(sha256 = server.offeredFingerprint()).let { { confirm(it) } }
            } catch (error: IOException) {
                { ask("Cannot reach $server", error.message, null, "Back") { choose() } }
            }
            activity.runOnUiThread { if (waiting?.isShowing == true) next() }
        }
    }

    /** Anyone can answer to an address or announce a name, so the token waits until the certificate is known. */
    private fun confirm(server: Server) {
        val known = paired?.takeIf { it.sha256 != null && it.sha256 == server.sha256 }
        val field = field("Token", InputType.TYPE_TEXT_VARIATION_PASSWORD)
        field.setText(server.token ?: known?.token)
        val check = server.sha256?.takeIf { known == null }?.let {
            "Go on only if this is the sha256 in the link that the server printed:\n\n${it.chunked(
                8,
            ).joinToString(" ")}"
        }
        ask("Stream to $server?", check, field, "Connect") {
            pair(server.copy(token = field.text.toString().ifEmpty { null }))
        }
    }

    private fun pair(server: Server) {
        file.writeText(server.link)
        connect(server)
    }

    private fun parsed(text: String): Server? = try {
        Server.parse(text)
    } catch (error: IllegalArgumentException) {
        ask("That names no server", error.message, null, "Back") { choose() }
        null
    }

    private fun field(title: String, variation: Int): EditText = EditText(activity).apply {
        hint = title
        inputType = InputType.TYPE_CLASS_TEXT or variation
    }

    private fun ask(title: String, message: String?, content: View?, yes: String?, onYes: () -> Unit) {
        dialog?.dismiss()
        dialog = AlertDialog.Builder(activity).setTitle(title).setMessage(message).setView(content)
            .setNegativeButton("Cancel", null).setPositiveButton(yes) { _, _ -> onYes() }.show()
    }
}
