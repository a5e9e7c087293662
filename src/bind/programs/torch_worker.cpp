#include "programs/torch_worker.hpp"

#include "base/text.hpp"
#include "options/run_line.hpp"

namespace tilebind {

TorchWorkerLine torch_worker_line(std::span<const std::string> words) {
    TorchWorkerLine line{{fmt::format("--{}", torch_script_switch)}, {}};
    std::vector<std::string> for_script;
    for (; !words.empty() && words[0].starts_with("--") && words[0] != "--"; words = words.subspan(1)) {
        const auto& word = words[0];
        const auto name = substituted(word.substr(0, word.find('=')), "_", '-');
        // DeepSpeed puts this first, and means it for the script.
        if (name == "--local-rank")
            for_script.push_back(word);
        else
            line.options.push_back(name + word.substr(name.size()));
    }
    if (!words.empty() && words[0] == "--") words = words.subspan(1);
    const bool is_module = !words.empty() && words[0] == "-m";
    const auto naming = std::min<std::size_t>(is_module ? 2 : 1, words.size());
    append(line.script, words.first(naming));
    if (naming > 0) append(line.script, for_script);
    append(line.script, words.subspan(naming));
    return line;
}

}  // namespace tilebind
