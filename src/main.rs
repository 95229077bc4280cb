fn main() -> std::process::ExitCode {
    caulk::commands::run()
}
