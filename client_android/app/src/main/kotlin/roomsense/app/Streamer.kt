package roomsense.app

import android.content.Context
import android.net.wifi.WifiManager
import roomsense.core.Answer
import roomsense.core.Client
import roomsense.core.Failure
import roomsense.core.Frame
import roomsense.core.LabelledPoints
import roomsense.core.LatencyWindow
import roomsense.core.Listener
import roomsense.core.Options
import roomsense.core.Server
import roomsense.core.State
import java.util.concurrent.Executors
import java.util.concurrent.atomic.AtomicInteger

/** The connection as the app sees it: frames go in, and points to draw come out. */
class Streamer(context: Context, private val overlay: Overlay) {
    private val sender = Executors.newSingleThreadExecutor()
    private val queued = AtomicInteger()

    // Wi-Fi power saving delays answers. The lock acts only while the app is in front.
    private val wifiLock = checkNotNull(context.applicationContext.getSystemService(WifiManager::class.java))
        .createWifiLock(WifiManager.WIFI_MODE_FULL_LOW_LATENCY, "roomsense").apply { acquire() }

    @Volatile private var client: Client? = null

    @Volatile var points: LabelledPoints? = null
        private set

    val isConnected: Boolean get() = client?.state.let { it is State.Streaming || it == State.Idle }

    val wantsFrame: Boolean get() = queued.get() == 0 && client?.wantsFrame == true

    val wantsImage: Boolean get() = client?.wantsImage == true

    fun connect(server: Server) {
        client?.close()
        client = Client(server, Options(confidence = false), Display(server))
    }

    /** [prepare] runs off the drawing thread, since it encodes a JPEG. */
    fun send(prepare: () -> Frame) = inOrder { client?.send(prepare()) }

    fun reset() = inOrder {
        client?.reset()
        points = null
    }

    fun close() {
        sender.shutdown()
        client?.close()
        wifiLock.release()
    }

    private fun inOrder(act: () -> Unit) {
        queued.incrementAndGet()
        sender.execute {
            act()
            queued.decrementAndGet()
        }
    }

    private inner class Display(private val server: Server) : Listener {
        private val latency = LatencyWindow()
        private var budgetMs = 0.0
        private var notice: String? = null

        override fun onAnswer(answer: Answer) {
            val labelled = LabelledPoints(answer)
            points = labelled
            overlay.showServer(notice)
            overlay.showAnswer(labelled.legend(), latency.add(answer), budgetMs)
        }

        override fun onMissed(frame: Frame, failure: Failure) {
            // Without an id it was lost to a reset or a cut, which needs no word of its own.
            if (failure.id != null) overlay.showServer("A frame got no labels: ${failure.message}")
        }

        override fun onState(state: State) {
            when (state) {
                is State.Streaming -> {
                    budgetMs = state.ready.budgetMs
                    notice = state.ready.notice
                    overlay.showServer("Connected to $server")
                }

                is State.Retrying -> overlay.showServer("No connection to $server; retrying.\n${state.failure.message}")

                is State.Refused -> overlay.showServer("${state.failure.message}\nTap Server to pair again.")

                State.Connecting -> overlay.showServer("Connecting to $server")

                State.Idle, State.Closed -> Unit
            }
        }
    }
}
