package roomsense.app

import android.Manifest
import android.app.Activity
import android.content.pm.PackageManager
import com.google.ar.core.ArCoreApk
import com.google.ar.core.Config
import com.google.ar.core.Session
import com.google.ar.core.exceptions.CameraNotAvailableException
import com.google.ar.core.exceptions.FatalException
import com.google.ar.core.exceptions.UnavailableDeviceNotCompatibleException
import com.google.ar.core.exceptions.UnavailableException
import com.google.ar.core.exceptions.UnavailableSdkTooOldException
import kotlin.concurrent.thread

const val CAMERA_BUSY = "The camera is not available. Close other apps that use it, then come back."

/** Gets ARCore running. Each prompt pauses the activity, so [resume] is called again after it. */
class ArSession(private val activity: Activity, private val say: (String?) -> Unit) {
    private var session: Session? = null
    private var askedForCamera = false
    private var askedToInstall = false

    @Volatile var running: Session? = null
        private set

    fun resume() {
        try {
            session = session ?: open() ?: return
            running = session?.apply { resume() }
            say(null)
        } catch (_: CameraNotAvailableException) {
            say(CAMERA_BUSY)
        } catch (_: UnavailableDeviceNotCompatibleException) {
            say("This phone does not support ARCore.")
        } catch (_: UnavailableSdkTooOldException) {
            say("This app is too old for the phone's ARCore: update the app.")
        } catch (_: UnavailableException) {
            say("Install or update Google Play Services for AR, then come back.")
        } catch (_: FatalException) {
            say("ARCore could not start. Close the app and open it again.")
        }
    }

    fun pause() {
        running?.pause()
        running = null
    }

    fun close() {
        session?.let { thread { it.close() } } // It takes seconds.
        session = null
    }

    private fun open(): Session? {
        if (!mayUseCamera() || !isInstalled()) return null
        val opened = Session(activity)
        if (!opened.isDepthModeSupported(Config.DepthMode.AUTOMATIC)) {
            thread { opened.close() }
            say("ARCore gives no depth on this phone, so there is nothing to label.")
            return null
        }
        // This mode gives both smoothed and raw depth.
        val config = Config(opened).setDepthMode(Config.DepthMode.AUTOMATIC)
            .setPlaneFindingMode(Config.PlaneFindingMode.DISABLED)
            .setLightEstimationMode(Config.LightEstimationMode.DISABLED)
        return opened.apply { configure(config) }
    }

    private fun mayUseCamera(): Boolean {
        if (activity.checkSelfPermission(Manifest.permission.CAMERA) == PackageManager.PERMISSION_GRANTED) return true
        say("roomsense needs the camera. Allow it in Settings, under Apps.")
        if (!askedForCamera) activity.requestPermissions(arrayOf(Manifest.permission.CAMERA), 0)
        askedForCamera = true
        return false
    }

    private fun isInstalled(): Boolean {
        val status = ArCoreApk.getInstance().requestInstall(activity, !askedToInstall)
        askedToInstall = true
        return status == ArCoreApk.InstallStatus.INSTALLED
    }
}
