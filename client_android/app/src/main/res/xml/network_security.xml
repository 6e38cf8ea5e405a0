<?xml version="1.0" encoding="utf-8"?>
<network-security-config>
    <!-- For `adb reverse`. Everything else is TLS. -->
    <domain-config cleartextTrafficPermitted="true">
        <domain includeSubdomains="false">localhost</domain>
        <domain includeSubdomains="false">127.0.0.1</domain>
    </domain-config>
</network-security-config>
