package roomsense.app

import android.app.Activity
import android.net.nsd.NsdManager
import android.net.nsd.NsdServiceInfo
import android.net.wifi.WifiManager

/** Looks for servers by mDNS until it is closed. [onFound] gets a name and an address, on the main thread. */
@Suppress("DEPRECATION") // What replaces resolveService and host needs Android 14.
class Discovery(private val activity: Activity, private val onFound: (String, String) -> Unit) {
    private val nsd = checkNotNull(activity.getSystemService(NsdManager::class.java))
    private val multicast = checkNotNull(activity.applicationContext.getSystemService(WifiManager::class.java))
        .createMulticastLock("roomsense").apply { acquire() }

    // Older versions of Android resolve one service at a time.
    private val unresolved = ArrayDeque<NsdServiceInfo>()
    private val browser = Browser()

    init {
        nsd.discoverServices("_roomsense._tcp", NsdManager.PROTOCOL_DNS_SD, browser)
    }

    fun close() {
        multicast.release()
        try {
            nsd.stopServiceDiscovery(browser)
        } catch (_: IllegalArgumentException) {
            // The search never started.
        }
    }

    private fun resolveNext() {
        nsd.resolveService(unresolved.firstOrNull() ?: return, Resolver())
    }

    private inner class Browser : NsdManager.DiscoveryListener {
        override fun onServiceFound(service: NsdServiceInfo) = activity.runOnUiThread {
            unresolved.addLast(service)
            if (unresolved.size == 1) resolveNext()
        }

        // The dialog offers a typed address whatever comes of the search.
        override fun onStartDiscoveryFailed(type: String, error: Int) = Unit

        override fun onStopDiscoveryFailed(type: String, error: Int) = Unit

        override fun onDiscoveryStarted(type: String) = Unit

        override fun onDiscoveryStopped(type: String) = Unit

        override fun onServiceLost(service: NsdServiceInfo) = Unit
    }

    private inner class Resolver : NsdManager.ResolveListener {
        override fun onServiceResolved(service: NsdServiceInfo) = finish(service)

        override fun onResolveFailed(service: NsdServiceInfo, error: Int) = finish(null)

        private fun finish(service: NsdServiceInfo?) = activity.runOnUiThread {
            service?.host?.hostAddress?.let { host ->
                onFound(service.serviceName, if (':' in host) "[$host]:${service.port}" else "$host:${service.port}")
            }
            unresolved.removeFirst()
            resolveNext()
        }
    }
}
