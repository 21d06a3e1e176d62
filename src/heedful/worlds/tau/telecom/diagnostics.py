"""What the customer can see on the phone: its reading tools, and what tasks assert of it."""

from heedful.worlds.tau.common import Database, Record, text

PHONE = "phone"
"""Its table, which has the records `device` and `surroundings`."""

_BARS = {"poor": "📶¹ Poor", "fair": "📶² Fair", "good": "📶³ Good", "excellent": "📶⁴ Excellent"}
_MBPS = {"2G": 0.25, "3G": 3.0, "4G": 55.0, "5G": 275.0, "none": 0.0}
_SIGNAL_SHARE = {"poor": 0.2, "fair": 0.5, "good": 0.8, "excellent": 1.0}
_GRADES = {"Very Poor": 1, "Poor": 5, "Fair": 25, "Good": 100}
"""Each is for the speeds under its figure."""
_ADVICE = {
    "Very Poor": "very slow. Basic web browsing might be difficult",
    "Poor": "slow. Web browsing may be sluggish, streaming difficult",
    "Fair": "okay for web browsing and some standard definition streaming",
    "Good": "good for most activities, including HD streaming",
    "Excellent": "very fast",
}
_SIM_REPORTS = {
    "active": "Your SIM card is active and working.",
    "missing": "No SIM card detected in the phone.",
    "locked_pin": "The SIM card is locked with a PIN code.",
    "locked_puk": "The SIM card is locked with a PUK code.",
}


def on_or_off(is_on: bool) -> str:
    return "ON" if is_on else "OFF"


def _yes(is_so: bool) -> str:
    return "Yes" if is_so else "No"


class Diagnostics:
    def __init__(self, database: Database) -> None:
        self._db = database

    @property
    def _device(self) -> Record:
        return self._db.edit(PHONE, "device")

    @property
    def _around(self) -> Record:
        return self._db.edit(PHONE, "surroundings")

    def check_status_bar(self) -> str:
        device, technology = self._device, self._device["network_technology_connected"]
        if device["airplane_mode"]:
            icons = ["✈️ Airplane Mode"]
        else:
            icons = [_BARS.get(device["network_signal_strength"], "📵 No Signal")]
            if technology != "none":
                icons.append(technology)
            has_data = device["data_enabled"] and technology != "none"
            icons.append("📱 Data Enabled" if has_data else "📵 Data Disabled")
            if has_data and device["data_saver_mode"]:
                icons.append("🔽 Data Saver")
        if device["wifi_enabled"] and device["wifi_connected"]:
            network = device["wifi_ssid"]
            icons.append(f"📡 Connected to {network}" if network else "📡 Enabled")
        if device["vpn_connected"]:
            icons.append("🔒 VPN Connected")
        return f"Status Bar: {' | '.join(icons)} | 🔋 {device['battery_level']}%"

    def check_network_status(self) -> str:
        device = self._device
        shown = {
            "Airplane Mode": on_or_off(device["airplane_mode"]),
            "SIM Card Status": self._sim(),
            "Cellular Connection": device["network_connection_status"],
            "Cellular Signal": device["network_signal_strength"],
            "Cellular Network Type": device["network_technology_connected"],
            "Mobile Data Enabled": _yes(device["data_enabled"]),
            "Data Roaming Enabled": _yes(device["roaming_enabled"]),
            "Wi-Fi Radio": on_or_off(device["wifi_enabled"]),
            "Wi-Fi Connected": _yes(device["wifi_connected"]),
        }
        if device["wifi_connected"]:
            shown["Connected Wi-Fi Network"] = device["wifi_ssid"]
        return "\n".join(f"{name}: {value}" for name, value in shown.items())

    def check_network_mode_preference(self) -> str:
        return f"Network Mode Preference: {text(self._device['network_mode_preference'], 'mode')}"

    def run_speed_test(self) -> str:
        speed, grade = self._speed()
        if not self._has_data():
            return f"Speed test failed: {grade}."
        return f"Speed Test Result: {speed:.2f} Mbps ({grade}). Connection is {_ADVICE[grade]}."

    def check_sim_status(self) -> str:
        return _SIM_REPORTS[self._sim()]

    def check_data_restriction_status(self) -> str:
        state = "ON (limits data usage)" if self._device["data_saver_mode"] else "OFF"
        return f"Data Saver mode is {state}."

    def check_apn_settings(self) -> str:
        return (
            f"Current APN Name: {self._apn()['apn_name']}\n"
            f"MMSC URL (for picture messages): {self._apn()['mmsc_url'] or 'Not Set'}\n"
            "(These are technical settings, usually best left unchanged.)"
        )

    def check_wifi_status(self) -> str:
        device = self._device
        if not device["wifi_enabled"]:
            return "Wi-Fi is turned OFF."
        if not device["wifi_connected"]:
            return "Wi-Fi is ON but not connected to any network."
        network, signal = device["wifi_ssid"], device["wifi_signal_strength"]
        return f"Wi-Fi is ON and connected to '{network}'. Signal strength: {signal}."

    def check_wifi_calling_status(self) -> str:
        return (
            f"Wi-Fi Calling is currently turned {on_or_off(self._device['wifi_calling_enabled'])}."
        )

    def check_vpn_status(self) -> str:
        device = self._device
        if not device["vpn_connected"]:
            if device["vpn_enabled_setting"]:
                return "VPN is turned ON in settings, but currently not connected."
            return "VPN is turned OFF."
        if not (vpn := device["vpn_details"]):
            return "VPN is ON and connected (no specific details available)."
        level = vpn["server_performance"]
        return (
            f"VPN is ON and connected. Details: {{'server_address': {vpn['server_address']!r}, "
            f"'protocol': {vpn['protocol']!r}, "
            f"'server_performance': <PerformanceLevel.{level.upper()}: {level!r}>}}"
        )

    def check_installed_apps(self) -> str:
        apps = ", ".join(self._device["app_statuses"])
        return f"The following apps are installed on the phone: {apps}"

    def check_app_status(self, app_name: str) -> str:
        if (granted := self._granted(app_name)) is None:
            return f"App '{app_name}' not found on this phone."
        listed = "".join(f"\n   - {name}" for name in granted)
        permissions = f"Permissions Granted:{listed}" if granted else "Permissions: None granted."
        return f"Status for App: {app_name}\n - {permissions}"

    def check_app_permissions(self, app_name: str) -> str:
        if (granted := self._granted(app_name)) is None:
            return f"App '{app_name}' not found on this phone."
        if not granted:
            return f"App '{app_name}' currently has no permissions granted."
        return f"App '{app_name}' has permission for: {', '.join(granted)}."

    def can_send_mms(self) -> str:
        return f"Your messaging app {'can' if self._sends_mms() else 'cannot'} send MMS messages."

    def check_payment_request(self) -> str:
        if (due := self._around["payment_request"]) is None:
            return "No payment request has been made."
        return f"You have a payment request for bill {due['bill_id']} of {due['amount_due']} USD."

    # What tasks assert

    def assert_airplane_mode_status(self, expected_status: bool) -> bool:
        return bool(self._device["airplane_mode"] == expected_status)

    def assert_service_status(self, expected_status: str) -> bool:
        return bool(self._device["network_connection_status"] == expected_status)

    def assert_mobile_data_status(self, expected_status: bool) -> bool:
        return self._has_data() == expected_status

    def assert_mobile_roaming_status(self, expected_status: bool) -> bool:
        return bool(self._device["roaming_enabled"] == expected_status)

    def assert_mobile_data_saver_mode_status(self, expected_status: bool) -> bool:
        return bool(self._device["data_saver_mode"] == expected_status)

    def assert_mobile_data_usage_exceeded(self, expected_status: bool) -> bool:
        return bool(self._around["mobile_data_usage_exceeded"] == expected_status)

    def assert_internet_speed(
        self, expected_speed: float, expected_desc: str | None = None
    ) -> bool:
        speed, grade = self._speed()
        return speed >= expected_speed and (expected_desc or grade).lower() == grade.lower()

    def assert_internet_not_excellent(self) -> bool:
        return self._speed()[1] != "Excellent"

    def assert_can_send_mms(self, expected_status: bool) -> bool:
        return self._sends_mms() == expected_status

    def _sim(self) -> str:
        return "missing" if self._device["sim_card_missing"] else self._device["sim_card_status"]

    def _apn(self) -> Record:
        """As upstream, the phone keeps settings that are no object, and fails on them later."""
        if not isinstance(settings := self._device["active_apn_settings"], dict):
            raise TypeError("the APN settings are not an object")
        return settings

    def _granted(self, app_name: str) -> list[str] | None:
        app = self._device["app_statuses"].get(app_name)
        return app and [name for name, is_granted in app["permissions"].items() if is_granted]

    def _has_data(self) -> bool:
        device, around = self._device, self._around
        may_roam = device["roaming_enabled"] and around["roaming_allowed"]
        return bool(
            not device["airplane_mode"]
            and device["network_signal_strength"] != "none"
            and device["network_connection_status"] != "no_service"
            and (may_roam or not around["is_abroad"])
            and device["data_enabled"]
            and not around["mobile_data_usage_exceeded"]
        )

    def _speed(self) -> tuple[float, str]:
        """In Mbps, and its grade."""
        if not self._has_data():
            return 0.0, "No Connection"
        device = self._device
        speed = _MBPS[device["network_technology_connected"]]
        speed *= _SIGNAL_SHARE[device["network_signal_strength"]]
        vpn = device["vpn_connected"] and device["vpn_details"]
        share = 0.1 if vpn and vpn["server_performance"] == "poor" else 1.0
        speed = round(speed * (share * 0.2 if device["data_saver_mode"] else share), 2)
        return speed, next((name for name, top in _GRADES.items() if speed < top), "Excellent")

    def _sends_mms(self) -> bool:
        device = self._device
        return (
            self._has_data()
            and device["network_technology_connected"] != "2G"
            and not (device["wifi_calling_enabled"] and device["wifi_calling_mms_over_wifi"])
            and self._apn()["mmsc_url"] is not None
            and {"sms", "storage"}.issubset(self._granted("messaging") or ())
        )
