fn main() -> std::process::ExitCode {
    caulk::cli::run()
}
