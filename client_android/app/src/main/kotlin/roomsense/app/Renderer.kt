package roomsense.app

import android.opengl.GLES20
import android.opengl.GLSurfaceView
import android.opengl.Matrix
import com.google.ar.core.Session
import com.google.ar.core.exceptions.CameraNotAvailableException
import roomsense.core.LabelClass
import javax.microedition.khronos.egl.EGLConfig
import javax.microedition.khronos.opengles.GL10

class Renderer(
    private val view: GLSurfaceView,
    private val ar: ArSession,
    private val capture: Capture,
    private val streamer: Streamer,
    private val say: (String?) -> Unit,
) : GLSurfaceView.Renderer {
    private val density = view.resources.displayMetrics.density
    private lateinit var background: CameraLayer
    private lateinit var dots: PointLayer
    private var size = 0 to 0
    private var geometry: Pair<Int, Pair<Int, Int>>? = null

    @Volatile private var clipFromRoom: FloatArray? = null

    fun pick(x: Float, y: Float): LabelClass? =
        clipFromRoom?.let { streamer.points?.pick(it, view.width, view.height, x, y, reach = 24 * density) }

    override fun onSurfaceCreated(gl: GL10?, config: EGLConfig?) {
        background = CameraLayer()
        dots = PointLayer(pointSize = 4 * density)
    }

    override fun onSurfaceChanged(gl: GL10?, width: Int, height: Int) {
        GLES20.glViewport(0, 0, width, height)
        size = width to height
    }

    override fun onDrawFrame(gl: GL10?) {
        GLES20.glClear(GLES20.GL_COLOR_BUFFER_BIT)
        try {
            clipFromRoom = ar.running?.let(::draw)
        } catch (_: CameraNotAvailableException) {
            say(CAMERA_BUSY)
        }
    }

    private fun draw(session: Session): FloatArray? {
        // Half a turn changes the rotation and not the size, so no callback reports it.
        val now = (view.display?.rotation ?: 0) to size
        if (now != geometry) session.setDisplayGeometry(now.first, size.first, size.second)
        geometry = now
        session.setCameraTextureName(background.texture)
        val frame = session.update()
        if (frame.timestamp == 0L) return null
        background.draw(frame)

        val roomFromWorld = capture.take(session, frame) ?: return null
        val projection = FloatArray(16).also { frame.camera.getProjectionMatrix(it, 0, 0.1f, 100f) }
        val eyeFromWorld = FloatArray(16).also { frame.camera.getViewMatrix(it, 0) }
        val matrix = projection * eyeFromWorld * roomFromWorld.inverse().columns
        streamer.points?.let { dots.draw(it, matrix) }
        return matrix
    }

    private operator fun FloatArray.times(other: FloatArray): FloatArray =
        FloatArray(16).also { Matrix.multiplyMM(it, 0, this, 0, other, 0) }
}
