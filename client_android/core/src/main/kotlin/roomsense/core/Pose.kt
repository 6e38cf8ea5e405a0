package roomsense.core

import kotlin.math.atan2
import kotlin.math.cos
import kotlin.math.sin
import kotlin.math.sqrt

data class Vector(val x: Double, val y: Double, val z: Double) {
    operator fun minus(other: Vector): Vector = Vector(x - other.x, y - other.y, z - other.z)

    val length: Double get() = sqrt(x * x + y * y + z * z)
}

/** A rigid motion in a right-handed world with y up: 16 numbers, row by row, as on the wire. */
class Pose(rows: List<Double>) {
    private val values = rows.toDoubleArray()

    init {
        require(values.size == 16) { "a pose has 16 numbers, not ${values.size}" }
    }

    val rows: List<Double> get() = values.asList()

    /** For OpenGL. */
    val columns: FloatArray get() = FloatArray(16) { this[it % 4, it / 4].toFloat() }

    val position: Vector get() = Vector(this[0, 3], this[1, 3], this[2, 3])

    operator fun get(row: Int, column: Int): Double = values[4 * row + column]

    operator fun times(other: Pose): Pose = of { row, column -> (0..3).sumOf { this[row, it] * other[it, column] } }

    operator fun times(point: Vector): Vector = Vector(moved(0, point), moved(1, point), moved(2, point))

    fun inverse(): Pose = of { row, column ->
        when {
            row == 3 -> this[row, column]
            column == 3 -> -(0..2).sumOf { this[it, row] * this[it, 3] }
            else -> this[column, row]
        }
    }

    /** The position and yaw alone. An anchor may lean, but the server needs y to stay against gravity. */
    fun upright(): Pose {
        val halfYaw = atan2(this[0, 2] - this[2, 0], this[0, 0] + this[2, 2]) / 2
        return of(position, 0.0, sin(halfYaw), 0.0, cos(halfYaw))
    }

    private fun moved(row: Int, point: Vector): Double =
        this[row, 0] * point.x + this[row, 1] * point.y + this[row, 2] * point.z + this[row, 3]

    companion object {
        val IDENTITY: Pose = of { row, column -> if (row == column) 1.0 else 0.0 }

        /** From ARCore's `Pose.getTranslation()` and `getRotationQuaternion()`, which is x, y, z, w. */
        fun of(translation: FloatArray, quaternion: FloatArray): Pose {
            val (tx, ty, tz) = translation.map(Float::toDouble)
            val (x, y, z, w) = quaternion.map(Float::toDouble)
            return of(Vector(tx, ty, tz), x, y, z, w)
        }

        private fun of(position: Vector, x: Double, y: Double, z: Double, w: Double): Pose = Pose(
            listOf(
                1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w), position.x,
                2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w), position.y,
                2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y), position.z,
                0.0, 0.0, 0.0, 1.0,
            ),
        )

        private fun of(entry: (Int, Int) -> Double): Pose = Pose(List(16) { entry(it / 4, it % 4) })
    }
}
