fn main() -> std::process::ExitCode {
    hermes_sidecar::run_cli()
}
