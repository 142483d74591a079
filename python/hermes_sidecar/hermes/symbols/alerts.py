"""Rows for reaching the user with an alert. Without one, the alert still reaches the log."""

from .row import Symbol

_HAS_TRANSPORTS = "#_served_home_channel_configs"

# These are uses, not definitions, so that looking for them does not import the gateway.
_GATEWAY = (
    Symbol("running_gateway", "#_gateway_runner_ref beside _gateway_runner_ref", ()),
    Symbol("gateway_loop", "#_gateway_loop", ()),
    Symbol("thread_of_channel", "#_thread_metadata_for_target", (), arrived_with=_HAS_TRANSPORTS),
    Symbol("adapters_of_profiles", "#_profile_adapters", (), arrived_with=_HAS_TRANSPORTS),
    # Without the next three, an alert goes straight to the platform's adapter, and not by a relay.
    Symbol("home_channels", _HAS_TRANSPORTS, (), arrived_with="#_served_home_channel_transports"),
    Symbol("home_transports", "#_served_home_channel_transports", (), arrived_with=_HAS_TRANSPORTS),
    Symbol("send_to_home", "#_send_home_channel_message", (), arrived_with=_HAS_TRANSPORTS),
)

ROWS: tuple[Symbol, ...] = (
    *_GATEWAY,
    Symbol(
        "warnings_wanted",
        "warning_notifications_enabled",
        (),
        arrived_with="#present_notification",
    ),
    # Without it, an alert is a line of status, which the TUI soon replaces.
    Symbol(
        "show_lasting_warning",
        "#_emit_startup_warning",
        (),
        arrived_with="#_replay_startup_warnings",
    ),
)
