#include <unistd.h>

#include <CLI/CLI.hpp>
#include <cerrno>
#include <cstdlib>

#include "base/files.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"

namespace tilebind::cli {
namespace {

bool is_named(const Option& option, std::string_view flag) {
    return flag.substr(2) == option.name || holds(split(option.aliases, ','), flag);
}

/// Whether the next word is this one's argument. In a run of letters, the first that takes one takes the rest.
bool takes_argument(const std::vector<Option>& options, std::string_view typed) {
    const auto word = lower(typed);
    const auto takes = [&](auto matches) {
        return std::any_of(options.begin(), options.end(),
                           [&](const Option& option) { return !option.argument.empty() && matches(option); });
    };
    if (word.starts_with("--")) return takes([&](const Option& option) { return is_named(option, word); });
    for (std::size_t at = 1; at < word.size(); ++at)
        if (takes([&](const Option& option) { return option.letter == word[at]; })) return at + 1 == word.size();
    return false;
}

/// The index of the first word from `start` on that is neither an option nor its argument.
int skip_options(const std::vector<Option>& options, int start, int argc, char** argv) {
    int at = start;
    while (at < argc && argv[at][0] == '-' && argv[at] != std::string_view("--"))
        at += takes_argument(options, argv[at]) ? 2 : 1;
    return std::min(at, argc);
}

/// Tells which options cannot have been typed, so that the parser is built without them. It compares each option with
/// every other as it is built, which would be a fifth of a launch.
class TypedWords {
  public:
    TypedWords(int argc, char** argv) : text_(lower(fmt::format("{}", fmt::join(argv + 1, argv + argc, " ")))) {
        for (const auto word : split(text_, ' '))
            if (word.starts_with('-') && !word.starts_with("--")) letters_ += word;
    }

    [[nodiscard]] bool may_hold(std::string_view flag) const { return text_.find(flag) != std::string::npos; }
    [[nodiscard]] bool may_ask_for_help() const { return holds(letters_, 'h') || may_hold("--help"); }
    [[nodiscard]] bool may_need(const Option& option) const {
        return may_ask_for_help() || may_hold(option.name) || holds(letters_, option.letter) || !option.aliases.empty();
    }

  private:
    std::string text_;
    std::string letters_;  ///< The words with one dash.
};

void store(Invocation& invocation, const Option& option, const std::optional<std::string>& value) {
    const std::string name(option.name);
    if (value)
        invocation.options[name] = *value;
    else
        invocation.options.erase(name);
    if (option.has_default) invocation.typed_settings.push_back({value ? name : "no-" + name, value});
}

void add_option(CLI::App& app, const Option& option, Invocation& invocation) {
    auto flags = fmt::format("--{}", option.name);
    if (option.letter != 0) flags += fmt::format(",-{}", option.letter);
    if (!option.aliases.empty()) flags += fmt::format(",{}", option.aliases);
    const std::string help(option.help);
    if (option.argument.empty()) {
        const auto turn = [&invocation, option](std::int64_t on) {
            store(invocation, option, on > 0 ? std::optional("true") : std::nullopt);
        };
        app.add_flag_function(flags, turn, help)->trigger_on_parse();
        return;
    }
    auto* added = app.add_option_function<std::string>(
        flags, [&invocation, option](const std::string& value) { store(invocation, option, value); }, help);
    added->type_name(std::string(option.argument));
    if (option.repeats) added->join('\n');
}

void add_options(CLI::App& app, const std::vector<Option>& options, const TypedWords& typed, Invocation& invocation) {
    for (const auto& option : options) {
        if (!typed.may_need(option)) continue;
        add_option(app, option, invocation);
        const auto negation = fmt::format("--no-{}", option.name);
        if (!option.has_default || !typed.may_hold(negation)) continue;
        const auto take_back = [&invocation, option] { store(invocation, option, std::nullopt); };
        app.add_flag_callback(negation, take_back)->trigger_on_parse()->disable_flag_override()->group("");
    }
}

void add_operands(CLI::App& parser, const Command& command, Invocation& invocation) {
    if (command.operands.empty() || command.name == "run") return;
    auto* operands =
        parser.add_option(without(command.operands, "[.]"), invocation.operands, std::string(command.operands_help));
    if (!command.operands.starts_with('[')) operands->required();
    if (command.operands.find("...") == std::string::npos) operands->expected(1)->allow_extra_args(false);
}

std::string help_footer(const Command& command) {
    std::string footer;
    if (command.name == "run") footer += fmt::format("After the options: {}\n", command.operands);
    if (std::any_of(command.options.begin(), command.options.end(), std::mem_fn(&Option::has_default)))
        footer += "Defaults come from the site's file and TILEBIND_OPTIONS. --no-NAME takes one back.\n";
    return fmt::format("{}{}Example:\n  {}", footer, footer.empty() ? "" : "\n", command.example);
}

void add_command(CLI::App& app, const Command& command, const TypedWords& typed, Invocation& invocation) {
    auto* parser = app.add_subcommand(std::string(command.name), std::string(command.summary))->ignore_case();
    add_options(*parser, command.options, typed, invocation);
    add_options(*parser, common_options(), typed, invocation);
    add_operands(*parser, command, invocation);
    parser->footer([&command] { return help_footer(command); });
}

/// Empty when the command line is good; else what `--help` or `--version` prints.
std::optional<std::string> parse(const std::vector<Command>& known, int argc, char** argv, Invocation& invocation) {
    CLI::App app(std::string(tagline), "tilebind");
    app.option_defaults()->ignore_case();
    const TypedWords typed(argc, argv);
    if (!typed.may_ask_for_help()) app.set_help_flag();
    if (typed.may_ask_for_help() || typed.may_hold("--version"))
        app.set_version_flag("--version", "tilebind " TILEBIND_VERSION);
    add_options(app, common_options(), typed, invocation);
    for (const auto& command : known) add_command(app, command, typed, invocation);
    app.footer([&known] { return fmt::format("Example:\n  {}", known.front().example); });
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
        invocation.program = argv + own_words + (own_words < argc && argv[own_words] == std::string_view("--") ? 1 : 0);
    }

    try {
        if (known.size() == 1 && known[0].sift != nullptr)
            own_words = known[0].sift(command_at + 1, own_words, argv, invocation);
        // The usual launch has no option, and need not pay for a parser.
        const auto help = is_run && own_words == 2 ? std::nullopt : parse(known, own_words, argv, invocation);
        const auto outcome = help ? Outcome{*help} : known.front().execute(invocation);
        if (!write_all(STDOUT_FILENO, outcome.output))
            fail(ErrorKind::failed, "cannot write the output: {}", system_message(errno));
        return outcome.status;
    } catch (const Error& error) {
        say(invocation.read_settings ? invocation.read_settings->with_sources(error.what()) : error.what());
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
