"""The customer's phone: the tools that change it, and the faults that tasks give it."""

from typing import Any

from heedful.trace.changes import State
from heedful.worlds.tau.common import Record, one_of, text, whole
from heedful.worlds.tau.telecom.diagnostics import PHONE, Diagnostics, on_or_off

_APN: Record = {
    "apn_name": "internet",
    "reset_at_reboot": False,
    "mms_apn": "mms",
    "mmsc_url": "http://mms.carrier.com/mms/wapenc",
    "mms_proxy": None,
    "mms_port": None,
}
_SURROUNDINGS: Record = {
    "name": None,
    "phone_number": None,
    "is_abroad": False,
    "roaming_allowed": False,
    "signal_strength": {"2G": "poor", "3G": "fair", "4G": "good", "5G": "excellent"},
    "mobile_data_usage_exceeded": False,
    "line_active": True,
    "payment_request": None,
    "vpn_performance": "excellent",
}
_NO_WIFI = {"wifi_connected": False, "wifi_ssid": None, "wifi_signal_strength": "none"}
_MODES = {"4g_5g_preferred": "5G", "4g_only": "4G", "3g_only": "3G", "2g_only": "2G"}
_TRUTHS = {
    **dict.fromkeys(["1", "on", "t", "true", "y", "yes", "1.0"], True),
    **dict.fromkeys(["0", "off", "f", "false", "n", "no", "0.0"], False),
}
"""What upstream's validation takes for a boolean."""


def phone_table(published: Record) -> State:
    device = {"wifi_ssid": None, "vpn_details": None} | published["device"]
    device["active_apn_settings"] = _APN | device["active_apn_settings"]
    return {PHONE: {"device": device, "surroundings": _SURROUNDINGS}}


class Phone(Diagnostics):
    def set_network_mode_preference(self, mode: Any) -> str:
        if not isinstance(mode, str) or mode in _MODES:
            # Upstream stores a value of any other type before it fails on it.
            self._device["network_mode_preference"] = mode
            self.simulate_network_search()
            if mode is not None:
                return self._said(f"Preferred Network Mode set to: {text(mode, 'mode')}")
        return self._said(
            f"Failed to set network mode: '{mode}' is not a valid option. "
            f"Please use one of: {', '.join(_MODES)}"
        )

    def toggle_airplane_mode(self) -> str:
        device, state = self._device, self._flip("airplane_mode")
        if device["airplane_mode"] or device["wifi_enabled"]:
            device |= _NO_WIFI
        if device["airplane_mode"]:
            self.disconnect_vpn()
        self.simulate_network_search()
        return self._said(f"Airplane Mode is now {state}.")

    def reseat_sim_card(self) -> str:
        self._device["sim_card_missing"] = False
        self.simulate_network_search()
        return self._said("SIM card re-seated successfully.")

    def toggle_data(self) -> str:
        state = self._flip("data_enabled")
        self.simulate_network_search()
        return self._said(f"Mobile Data is now {state}.")

    def toggle_roaming(self) -> str:
        state = self._flip("roaming_enabled")
        self.simulate_network_search()
        return self._said(f"Data Roaming is now {state}.")

    def toggle_data_saver_mode(self) -> str:
        return self._said(f"Data Saver Mode is now {self._flip('data_saver_mode')}.")

    def set_apn_settings(self, apn_settings: Any) -> str:
        is_an_object = isinstance(apn_settings, dict)
        self._device["active_apn_settings"] = _apn(apn_settings) if is_an_object else apn_settings
        name = self._apn()["apn_name"]
        self.simulate_network_search()
        return self._said(f"APN settings set to: {name}")

    def reset_apn_settings(self) -> str:
        self._apn()["reset_at_reboot"] = True
        self.simulate_network_search()
        return self._said("APN settings will reset at reboot.")

    def toggle_wifi(self) -> str:
        device = self._device
        if device["airplane_mode"]:
            return self._said("Cannot change Wi-Fi settings while Airplane Mode is ON.")
        if device["wifi_enabled"]:
            device |= _NO_WIFI
        return self._said(f"Wi-Fi is now {self._flip('wifi_enabled')}.")

    def toggle_wifi_calling(self) -> str:
        return self._said(f"Wi-Fi Calling is now {self._flip('wifi_calling_enabled')}.")

    def connect_vpn(self) -> str:
        if self._device["vpn_connected"]:
            return "VPN already connected."
        server = {"server_address": "192.168.1.1", "protocol": "OpenVPN"}
        server["server_performance"] = self._around["vpn_performance"]
        self._device.update(vpn_connected=True, vpn_details=server)
        return self._said("VPN connected successfully.")

    def disconnect_vpn(self) -> str:
        if not self._device["vpn_connected"]:
            return self._said("No active VPN connection to disconnect.")
        self._device.update(vpn_connected=False, vpn_details=None)
        return self._said("VPN disconnected successfully.")

    def grant_app_permission(self, app_name: str, permission: str) -> str:
        app = self._device["app_statuses"].get(app_name)
        permission = text(permission, "permission").lower()
        if app is None:
            return self._said(f"Error. App '{app_name}' not found. Cannot grant permission.")
        if permission not in app["permissions"]:
            return self._said(
                f"Error. Permission '{permission}' not tracked for app '{app_name}', "
                f"available permissions: {list(app['permissions'])}"
            )
        app["permissions"][permission] = True
        return self._said(f"Success. Permission '{permission}' granted to app '{app_name}'.")

    def reboot_device(self) -> str:
        resetting = ""
        if self._apn()["reset_at_reboot"]:
            resetting = "Resetting APN settings...\n"
            self._device["active_apn_settings"] = dict(_APN)
        self.simulate_network_search()
        return self._said(f"{resetting}Restarting network services...")

    def make_payment(self) -> str:
        if (due := self._around["payment_request"]) is None:
            return "You do not have a payment request."
        due["paid"] = True
        return f"Payment of {due['amount_due']} USD has been made for bill {due['bill_id']}."

    # What tasks set up

    def simulate_network_search(self) -> None:
        """The connection changes only here, which is why a resumed line needs a reboot."""
        device, signals = self._device, self._around["signal_strength"]
        technology = _MODES.get(str(device["network_mode_preference"]), "4G")
        if technology == "5G" and signals.get("5G", "none") == "none":
            technology = "4G"
        self._connect("connected", technology, signals.get(technology, "none"))
        if self._sim() != "active" or device["airplane_mode"]:
            self._connect("no_service")
        if self._apn()["apn_name"] == "broken" or not self._around["line_active"]:
            self._connect("no_service")

    def set_user_info(self, name: str, phone_number: str) -> None:
        self._around.update(name=name, phone_number=phone_number)

    def set_user_location(self, abroad: bool) -> None:
        self._around["is_abroad"] = abroad

    def turn_airplane_mode_on(self) -> None:
        self._device["airplane_mode"] = False
        self.toggle_airplane_mode()

    def turn_airplane_mode_off(self) -> None:
        self.turn_airplane_mode_on()
        self.toggle_airplane_mode()

    def turn_data_on(self) -> None:
        self._device["data_enabled"] = True

    def turn_data_off(self) -> None:
        self._set_and_search(data_enabled=False)

    def turn_roaming_on(self) -> None:
        self._set_and_search(roaming_enabled=True)

    def turn_roaming_off(self) -> None:
        self._set_and_search(roaming_enabled=False)

    def turn_data_saver_mode_on(self) -> None:
        self._device["data_saver_mode"] = True

    def turn_data_saver_mode_off(self) -> None:
        self._device["data_saver_mode"] = False

    def unseat_sim_card(self) -> None:
        self._set_and_search(sim_card_missing=True)

    def lock_sim_card(self, mode: str) -> None:
        one_of(mode, "mode", ("pin", "puk"))
        self._set_and_search(sim_card_status=f"locked_{mode}")

    def break_apn_settings(self) -> None:
        self._apn()["apn_name"] = "broken"
        self.simulate_network_search()

    def break_apn_mms_setting(self) -> None:
        self._apn()["mmsc_url"] = None

    def set_wifi_calling(self, enabled: bool, mms_over_wifi: bool | None = None) -> None:
        self._device["wifi_calling_enabled"] = enabled
        if mms_over_wifi is not None:
            self._device["wifi_calling_mms_over_wifi"] = mms_over_wifi

    def break_vpn(self) -> None:
        self._around["vpn_performance"] = "poor"
        self.disconnect_vpn()
        self.connect_vpn()

    def remove_app_permission(self, app_name: str, permission: str) -> None:
        self._device["app_statuses"][app_name]["permissions"][permission.lower()] = False

    def _flip(self, switch: str) -> str:
        self._device[switch] = not self._device[switch]
        return on_or_off(self._device[switch])

    def _set_and_search(self, **settings: Any) -> None:
        self._device.update(settings)
        self.simulate_network_search()

    def _connect(self, status: str, technology: str = "none", signal: str = "none") -> None:
        self._device.update(
            network_connection_status=status,
            network_technology_connected=technology,
            network_signal_strength=signal,
        )

    def _said(self, news: str) -> str:
        return f"{news}\n{self.check_status_bar()}"


def _apn(given: Record) -> Record:
    for name in given:
        one_of(name, "a setting's name", _APN)
    settings = _APN | given
    one_of(settings["apn_name"], "apn_name", ("internet", "broken"))
    one_of(resets := str(settings["reset_at_reboot"]).lower(), "reset_at_reboot", _TRUTHS)
    settings["reset_at_reboot"] = _TRUTHS[resets]
    for name, check in (
        ("mms_apn", text),
        ("mmsc_url", text),
        ("mms_proxy", text),
        ("mms_port", whole),
    ):
        if settings[name] is not None:
            settings[name] = check(settings[name], name)
    return settings
