#include <unistd.h>

#include <CLI/CLI.hpp>
#include <cerrno>
#include <cstdlib>

#include "base/files.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"

namespace tilebind::cli {
namespace {

bool takes_argument(const std::vector<Option>& options, std::string_view word) {
    return std::any_of(options.begin(), options.end(), [&](const Option& option) {
        return !option.argument.empty() &&
               (lower(word) == fmt::format("--{}", option.name) || word == std::string{'-', option.letter});
    });
}

/// The index of the first word from `start` on that is neither an option nor its argument.
int skip_options(const std::vector<Option>& options, int start, int argc, char** argv) {
    int at = start;
    while (at < argc && argv[at][0] == '-' && argv[at] != std::string_view("--"))
        at += takes_argument(options, argv[at]) ? 2 : 1;
    return std::min(at, argc);
}

/// The parser compares each option with every other as it is built, which would be a fifth of a launch.
void keep_mentioned(std::vector<Option>& options, const std::vector<std::string_view>& words) {
    const auto typed = lower(fmt::format("{}", fmt::join(words, " ")));
    if (holds(words, "-h") || holds(words, "--help")) return;
    std::erase_if(options, [&](const Option& option) {
        return option.letter == 0 && typed.find(fmt::format("--{}", option.name)) == std::string::npos;
    });
}

void add_options(CLI::App& app, const std::vector<Option>& options, Invocation& invocation) {
    for (const auto& option : options) {
        auto flags = fmt::format("--{}", option.name);
        if (option.letter != 0) flags += fmt::format(",-{}", option.letter);
        if (!option.aliases.empty()) flags += fmt::format(",{}", option.aliases);
        const std::string help(option.help);
        const auto store = [&invocation, name = std::string(option.name)](const std::string& value) {
            invocation.options[name] = value;
        };
        auto* added = option.argument.empty() ? app.add_flag_callback(
                                                    flags, [store] { store("true"); }, help)
                                              : app.add_option_function<std::string>(flags, store, help);
        added->type_name(std::string(option.argument));
        if (option.repeats) added->join('\n');
    }
}

void add_command(CLI::App& app, const Command& command, Invocation& invocation) {
    auto* parser = app.add_subcommand(std::string(command.name), std::string(command.summary))->ignore_case();
    add_options(*parser, command.options, invocation);
    add_options(*parser, common_options(), invocation);
    if (command.operands == "DEVICE")
        parser->add_option("DEVICE", invocation.operands, "By any of its names")
            ->required()
            ->expected(1)
            ->allow_extra_args(false);
    if (command.operands == "[FILE...]")
        parser->add_option("FILE", invocation.operands, "Report lines (default: standard input)");
    if (command.name == "run") parser->footer(fmt::format("After the options: {}", command.operands));
}

/// Empty when the command line is good; else what `--help` or `--version` prints.
std::optional<std::string> parse(const std::vector<Command>& known, int argc, char** argv, Invocation& invocation) {
    CLI::App app(std::string(tagline), "tilebind");
    app.option_defaults()->ignore_case();
    app.set_version_flag("--version", "tilebind " TILEBIND_VERSION);
    add_options(app, common_options(), invocation);
    for (const auto& command : known) add_command(app, command, invocation);
    try {
        app.parse(argc, argv);
        if (app.get_subcommands().empty()) refuse("no command was given; `tilebind --help` lists them");
        return std::nullopt;
    } catch (const CLI::CallForHelp&) {
        return app.help();
    } catch (const CLI::CallForVersion& version) {
        return std::string(version.what()) + '\n';
    } catch (const CLI::ParseError& error) {
        refuse("{}; see `tilebind {}--help`", error.what(), known.size() == 1 ? std::string(known[0].name) + ' ' : "");
    }
}

int execute(int argc, char** argv) {
    Invocation invocation;
    // The kernel put these after the arguments. Libraries' constructors have added to `environ` since.
    invocation.inherited_variables = argv + argc + 1;
    invocation.environment = Environment(invocation.inherited_variables);
    // hwloc opens every plugin it finds, and the GPU ones pull in vendor libraries.
    setenv("HWLOC_PLUGINS_BLACKLIST",
           "hwloc_levelzero,hwloc_cuda,hwloc_nvml,hwloc_rsmi,hwloc_opencl,hwloc_gl,hwloc_pci", 1);

    // Only the named command's parser is built, since every rank pays for it.
    auto known = commands();
    const int command_at = skip_options(common_options(), 1, argc, argv);
    const auto named = [&](const Command& command) {
        return command_at < argc && command.name == lower(argv[command_at]);
    };
    if (const auto found = std::find_if(known.begin(), known.end(), named); found != known.end())
        known = {Command(*found)};
    const bool is_run = known.size() == 1 && known[0].name == "run";
    int own_words = argc;
    if (is_run) {
        auto options = common_options();
        options.insert(options.end(), known[0].options.begin(), known[0].options.end());
        own_words = skip_options(options, command_at + 1, argc, argv);
        keep_mentioned(known[0].options, {argv + 1, argv + own_words});
        invocation.program = argv + own_words + (own_words < argc && argv[own_words] == std::string_view("--") ? 1 : 0);
    }

    try {
        const auto help = parse(known, own_words, argv, invocation);
        const auto outcome = help ? Outcome{*help} : known.front().execute(invocation);
        if (!write_all(STDOUT_FILENO, outcome.output))
            fail(ErrorKind::failed, "cannot write the output: {}", system_message(errno));
        return outcome.status;
    } catch (const Error& error) {
        say(error.what());
        return is_run ? exit_run_failed : error.kind() == ErrorKind::bad_input ? exit_bad_input : exit_no;
    } catch (const std::bad_alloc&) {
        say("out of memory; give a smaller input");
        return is_run ? exit_run_failed : exit_bad_input;
    }
}

}  // namespace
}  // namespace tilebind::cli

int main(int argc, char** argv) try { return tilebind::cli::execute(argc, argv); } catch (const std::exception& error) {
    tilebind::cli::say(std::string("internal error, please report it: ") + error.what());
    return tilebind::cli::exit_run_failed;
}
