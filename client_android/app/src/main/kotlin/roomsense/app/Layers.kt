package roomsense.app

import android.opengl.GLES11Ext.GL_TEXTURE_EXTERNAL_OES
import android.opengl.GLES20
import com.google.ar.core.Coordinates2d
import com.google.ar.core.Frame
import roomsense.core.LabelledPoints
import java.nio.ByteBuffer
import java.nio.ByteOrder

/** The camera's picture, filling the view. */
class CameraLayer {
    private val program = Program(
        vertex = """
            attribute vec2 position, extra;
            varying vec2 spot;
            void main() { gl_Position = vec4(position, 0.0, 1.0); spot = extra; }
        """,
        fragment = """
            #extension GL_OES_EGL_image_external : require
            precision highp float;
            uniform samplerExternalOES picture;
            varying vec2 spot;
            void main() { gl_FragColor = texture2D(picture, spot); }
        """,
    )
    private val corners = floatArrayOf(-1f, -1f, 1f, -1f, -1f, 1f, 1f, 1f)

    // An external texture is linear and clamped from the start.
    val texture: Int = IntArray(1).also { GLES20.glGenTextures(1, it, 0) }[0]

    init {
        GLES20.glBindTexture(GL_TEXTURE_EXTERNAL_OES, texture)
    }

    fun draw(frame: Frame) {
        val spots = FloatArray(8)
        val screen = Coordinates2d.OPENGL_NORMALIZED_DEVICE_COORDINATES
        frame.transformCoordinates2d(screen, corners, Coordinates2d.TEXTURE_NORMALIZED, spots)
        program.load(FloatArray(16) { (if (it % 4 < 2) corners else spots)[it / 4 * 2 + it % 2] })
        GLES20.glBindTexture(GL_TEXTURE_EXTERNAL_OES, texture)
        program.draw(GLES20.GL_TRIANGLE_STRIP, dimensions = 2, count = 4)
    }
}

/** Labels as round dots. */
class PointLayer(private val pointSize: Float) {
    private val program = Program(
        vertex = """
            uniform mat4 clipFromRoom;
            uniform float pointSize;
            attribute vec3 position, extra;
            varying vec3 color;
            void main() { gl_Position = clipFromRoom * vec4(position, 1.0); gl_PointSize = pointSize; color = extra; }
        """,
        fragment = """
            precision mediump float;
            varying vec3 color;
            void main() { if (length(gl_PointCoord - 0.5) > 0.5) discard; gl_FragColor = vec4(color, 1.0); }
        """,
    )
    private var loaded: LabelledPoints? = null

    fun draw(labelled: LabelledPoints, clipFromRoom: FloatArray) {
        if (labelled.points.isEmpty()) return
        if (labelled !== loaded) program.load(labelled.vertices())
        loaded = labelled
        program.draw(GLES20.GL_POINTS, dimensions = 3, count = labelled.points.size) { id ->
            GLES20.glUniformMatrix4fv(GLES20.glGetUniformLocation(id, "clipFromRoom"), 1, false, clipFromRoom, 0)
            GLES20.glUniform1f(GLES20.glGetUniformLocation(id, "pointSize"), pointSize)
        }
    }
}

/** Shaders with one buffer of vertices, each a `position` and then an `extra` of as many floats. */
private class Program(vertex: String, fragment: String) {
    private val id = GLES20.glCreateProgram()
    private val buffer = IntArray(1).also { GLES20.glGenBuffers(1, it, 0) }[0]

    init {
        val log = attach(GLES20.GL_VERTEX_SHADER, vertex) + attach(GLES20.GL_FRAGMENT_SHADER, fragment)
        GLES20.glLinkProgram(id)
        val isLinked = IntArray(1).also { GLES20.glGetProgramiv(id, GLES20.GL_LINK_STATUS, it, 0) }[0] != 0
        check(isLinked) { "the shaders did not link: $log ${GLES20.glGetProgramInfoLog(id)}" }
    }

    fun load(vertices: FloatArray) {
        val bytes = ByteBuffer.allocateDirect(4 * vertices.size).order(ByteOrder.nativeOrder())
        bytes.asFloatBuffer().put(vertices)
        GLES20.glBindBuffer(GLES20.GL_ARRAY_BUFFER, buffer)
        GLES20.glBufferData(GLES20.GL_ARRAY_BUFFER, bytes.capacity(), bytes, GLES20.GL_DYNAMIC_DRAW)
    }

    fun draw(mode: Int, dimensions: Int, count: Int, setUniforms: (Int) -> Unit = {}) {
        GLES20.glUseProgram(id)
        setUniforms(id)
        GLES20.glBindBuffer(GLES20.GL_ARRAY_BUFFER, buffer)
        val attributes = listOf("position", "extra").map { GLES20.glGetAttribLocation(id, it) }
        attributes.forEachIndexed { index, at ->
            GLES20.glEnableVertexAttribArray(at)
            GLES20.glVertexAttribPointer(at, dimensions, GLES20.GL_FLOAT, false, 8 * dimensions, 4 * dimensions * index)
        }
        GLES20.glDrawArrays(mode, 0, count)
        attributes.forEach(GLES20::glDisableVertexAttribArray)
    }

    private fun attach(type: Int, source: String): String {
        val shader = GLES20.glCreateShader(type)
        GLES20.glShaderSource(shader, source.trimIndent())
        GLES20.glCompileShader(shader)
        GLES20.glAttachShader(id, shader)
        return GLES20.glGetShaderInfoLog(shader)
    }
}
