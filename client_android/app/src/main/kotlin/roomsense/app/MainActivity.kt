package roomsense.app

import android.app.Activity
import android.content.Intent
import android.opengl.GLSurfaceView
import android.os.Bundle
import android.view.MotionEvent

class MainActivity : Activity() {
    private lateinit var ar: ArSession
    private lateinit var surface: GLSurfaceView
    private lateinit var overlay: Overlay
    private lateinit var streamer: Streamer
    private lateinit var renderer: Renderer
    private lateinit var pairing: Pairing

    override fun onCreate(saved: Bundle?) {
        super.onCreate(saved)
        surface = GLSurfaceView(this)
        overlay = Overlay(this, surface)
        ar = ArSession(this, overlay::showCamera)
        streamer = Streamer(this, overlay)
        pairing = Pairing(this, streamer::connect)
        val capture = Capture(streamer, overlay::showCamera)
        renderer = Renderer(surface, ar, capture, streamer, overlay::showCamera)

        surface.preserveEGLContextOnPause = true
        surface.keepScreenOn = true
        surface.setEGLContextClientVersion(2)
        surface.setRenderer(renderer)
        surface.setOnTouchListener { _, touch ->
            if (touch.action == MotionEvent.ACTION_UP) overlay.showName(renderer.pick(touch.x, touch.y))
            true
        }
        overlay.addButton("Server") { pairing.choose() }
        overlay.addButton("Smoothed") { button ->
            capture.isRaw = !capture.isRaw
            button.text = if (capture.isRaw) "Raw" else "Smoothed"
        }
        overlay.addButton("Start over") { surface.queueEvent(capture::startOver) }
        setContentView(overlay.root)

        val isReplayed = saved != null || (intent.flags and Intent.FLAG_ACTIVITY_LAUNCHED_FROM_HISTORY) != 0
        pairing.start(if (isReplayed) null else intent.dataString)
    }

    override fun onNewIntent(intent: Intent) {
        super.onNewIntent(intent)
        intent.dataString?.let(pairing::offer)
    }

    // The view must not draw from a paused session, hence the order here and in onPause.
    override fun onResume() {
        super.onResume()
        ar.resume()
        surface.onResume()
    }

    override fun onPause() {
        surface.onPause()
        ar.pause()
        super.onPause()
    }

    override fun onDestroy() {
        pairing.close()
        streamer.close()
        ar.close()
        super.onDestroy()
    }
}
