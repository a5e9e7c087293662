#include "options/parser.hpp"

#include <CLI/CLI.hpp>

#include "base/text.hpp"
#include "options/request.hpp"
#include "tilebind/limits.hpp"

namespace tilebind {
namespace {

void store(Arguments& arguments, const Option& option, const std::optional<std::string>& value) {
    const std::string name(option.name);
    if (value)
        arguments.options[name] = *value;
    else
        arguments.options.erase(name);
    if (option.has_default) arguments.typed_settings.push_back({value ? name : "no-" + name, value});
}

const Names most_needed = {"keep-gpus", "see", "fill", "num-threads", "mps"};
constexpr std::array headings{"The options that most jobs need", "Which GPUs a rank gets", "Cores and threads",
                              "Memory and network", "Options"};

struct CommandGroup {
    std::string_view heading;
    Names commands;
};
const Table<CommandGroup> command_groups{{"Binding a job", {"run", "plan", "tune"}},
                                         {"Finding what is wrong with one", {"audit", "ps", "report", "explain"}},
                                         {"Looking at devices", {"ls", "name", "info", "verify"}},
                                         {"For sites", {"check", "snapshot", "manual", "completion"}}};

/// An option's place in `headings`.
int heading_of(const Option& option) {
    const auto* own = option.has_default ? request_option(option.name) : nullptr;
    const unsigned effects = own != nullptr ? own->effects : 0;
    if (effects == 0) return count_of(headings) - 1;
    if (is_among(option.name, most_needed)) return 0;
    return (effects & (affects::devices | affects::view)) != 0    ? 1
           : (effects & (affects::cores | affects::threads)) != 0 ? 2
                                                                  : 3;
}

/// `options` must outlive the parser.
void add_options(CLI::App& app, std::vector<Option>& options, Arguments& arguments) {
    // The help lists groups as they first come.
    std::ranges::stable_sort(options, {}, heading_of);
    app.set_help_flag();
    std::vector<std::string> negations;
    for (const auto& option : options) {
        auto flags = fmt::format("--{}", option.name);
        if (option.letter != 0) flags += fmt::format(",-{}", option.letter);
        if (!option.aliases.empty()) flags += fmt::format(",{}", option.aliases);
        const std::string help(option.help);
        const auto turn = [&](std::int64_t on) {
            store(arguments, option, on > 0 ? std::optional("true") : std::nullopt);
        };
        const auto set = [&](const std::string& value) { store(arguments, option, value); };
        auto* added =
            option.argument.empty()
                ? app.add_flag_function(flags, turn, help)->trigger_on_parse()
                : app.add_option_function<std::string>(flags, set, help)->type_name(std::string(option.argument));
        added->group(option.is_hidden ? "" : headings[heading_of(option)]);
        if (option.has_default)
            negations.push_back(fmt::format("--no-{}{{{}}}", option.name, &option - options.data() + 1));
    }
    app.set_help_flag("-h,--help", "Print this help");
    // One hidden flag has all those names, and each gives the place of its option, from 1.
    const auto take_back = [&](std::int64_t place) { store(arguments, options.at(place - 1), std::nullopt); };
    app.add_flag_function(joined(negations, ","), take_back)->trigger_on_parse()->disable_flag_override()->group("");
}

/// Options count in any letter case. CLI11's own setting for that would double the time of a launch.
std::string with_lower_case_name(const std::string& word) {
    const auto end = word.starts_with("--") ? word.find('=') : word.starts_with('-') ? 2 : 0;
    return lower(word.substr(0, end)) + word.substr(std::min(end, word.size()));
}

/// Returns false after a call for help or the version, which `arguments` then holds.
bool parse_into(Arguments& arguments, CLI::App& app, std::span<const std::string> words) {
    std::vector<std::string> reversed;
    std::transform(words.rbegin(), words.rend(), std::back_inserter(reversed), with_lower_case_name);
    try {
        app.parse(reversed);
    } catch (const CLI::CallForHelp&) {
        arguments.help = app.help();
    } catch (const CLI::CallForVersion& version) {
        arguments.help = std::string(version.what()) + '\n';
    } catch (const CLI::ParseError& error) {
        refuse("{}; see `{} --help`", error.what(), app.get_name());
    }
    return !arguments.help;
}

/// The words from the first that is no option on.
std::vector<std::string> rest_of(const CLI::App& app, std::span<const std::string> words) {
    const auto rest = app.remaining();
    if (!rest.empty() && rest[0].starts_with('-') && rest[0] != "--")
        refuse("{} is no option; see `{} --help`", shown(rest[0]), app.get_name());
    const auto typed = words.last(rest.size());
    return {typed.begin(), typed.end()};
}

std::vector<std::string> program_in(std::vector<std::string> rest) {
    // "--cpus 0, 1 -- ./app" and "--smt true -- ./app" leave a stray word that would be taken for the program.
    if (holds(rest, "--") && rest[0] != "--")
        refuse("{} stands before -- and is no option; quote a value that has spaces, and put the program after --",
               shown(rest[0]));
    if (holds(rest, "--")) rest.erase(rest.begin());
    return rest;
}

std::string help_footer(const CommandSyntax& command) {
    std::string footer;
    if (command.operands.starts_with("--")) footer += fmt::format("After the options: {}\n", command.operands);
    if (std::ranges::any_of(command.options, std::mem_fn(&Option::has_default)))
        footer += "Defaults come from the site's file and TILEBIND_OPTIONS. --no-NAME takes one back.\n";
    return fmt::format("{}{}Example:\n  {}", footer, footer.empty() ? "" : "\n", command.example);
}

}  // namespace

std::optional<std::string> Arguments::get(std::string_view option) const {
    const auto found = options.find(option);
    if (found == options.end()) return std::nullopt;
    return found->second;
}

std::optional<int> Arguments::number(std::string_view option, int least, int most) const {
    const auto text = get(option);
    if (!text) return std::nullopt;
    return number_in(*text, least, most, fmt::format("--{}", option));
}

RankOverride Arguments::rank_override() const {
    return {number("rank", 0, limits::ranks_per_node - 1), number("ranks", 1, limits::ranks_per_node)};
}

std::vector<Option> common_options() {
    return {{.name = "node",
             .argument = "NODE",
             .help = "A built-in model, pvc:CxT, a snapshot, hwloc XML or the output of nvidia-smi topo -m (default: "
                     "TILEBIND_NODE, else this machine)",
             .has_default = true},
            {"json", "", "Print JSON"}};
}

std::vector<Option> with_request(std::vector<Option> options) {
    for (const auto& option : request_options())
        options.push_back({.name = option.name, .argument = option.argument, .help = option.help, .has_default = true});
    return options;
}

Arguments parse_arguments(const CommandSyntax& command, std::span<const std::string> words) {
    Arguments arguments;
    const bool takes_program = command.operands.starts_with("--");
    // The usual launch has no option, and building their parser would be a tenth of its time.
    if (takes_program && !words.empty() && words[0] == "--") {
        arguments.operands.assign(words.begin() + 1, words.end());
        return arguments;
    }
    CLI::App app(fmt::format("{}{}", command.summary, command.lead), fmt::format("tilebind {}", command.name));
    auto options = command.options;
    for (const auto& option : common_options()) options.push_back(option);
    add_options(app, options, arguments);
    if (takes_program) {
        app.prefix_command();
    } else if (!command.operands.empty()) {
        auto* operands =
            app.add_option(without(command.operands, "[.]"), arguments.operands, std::string(command.operands_help));
        if (!command.operands.starts_with('[')) operands->required();
        if (command.operands.find("...") == std::string::npos) operands->expected(1)->allow_extra_args(false);
    }
    app.footer([&] { return help_footer(command); });
    if (parse_into(arguments, app, words) && takes_program) arguments.operands = program_in(rest_of(app, words));
    return arguments;
}

Arguments parse_up_to_command(const std::vector<CommandSyntax>& commands, std::span<const std::string> words) {
    Arguments arguments;
    auto lead = fmt::format("{}{}\n{}, after `tilebind run`:\n", tagline, commands.front().lead, headings[0]);
    for (const auto& option : request_options())
        if (is_among(option.name, most_needed))
            lead += fmt::format("  {:28}{}\n", fmt::format("--{} {}", option.name, option.argument), option.help);
    CLI::App app(lead, "tilebind");
    app.set_version_flag("--version", "tilebind " TILEBIND_VERSION);
    auto options = common_options();
    add_options(app, options, arguments);
    app.prefix_command()->footer([&] {
        std::string footer = "Subcommands:\n";
        for (const auto& [heading, names] : command_groups) {
            footer += fmt::format(" {}\n", heading);
            for (const auto& command : commands)
                if (is_among(command.name, names)) footer += fmt::format("  {:28}{}\n", command.name, command.summary);
        }
        footer += "\nThe manual starts at share/doc/tilebind/README.md in the installation.\n";
        return fmt::format("{}\nExample:\n  {}", footer, "tilebind plan --node aurora -n 12");
    });
    if (parse_into(arguments, app, words)) arguments.operands = rest_of(app, words);
    return arguments;
}

}  // namespace tilebind
