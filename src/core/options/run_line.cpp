#include "options/run_line.hpp"

#include "base/text.hpp"

namespace tilebind {

CommandSyntax run_syntax() {
    return {"run",
            "-- PROGRAM [ARGUMENT...]",
            "Bind this rank and execute the program",
            with_request({{"rank", "R", "This rank's number on the node (default: from the launcher)"},
                          {"ranks", "N", "The number of ranks on this node (default: from the launcher)", 'n'},
                          {"dry-run", "", "Print this rank's share and launch nothing"},
                          {"quiet", "", "Print no notes", 'q', "", true},
                          {.name = torch_script_switch, .argument = "", .help = "", .is_hidden = true}}),
            "mpiexec -n 4 tilebind run --fill --verbose -- ./app",
            "",
            "\n\nPut `tilebind run --` before your program. torchrun takes a module instead:\n"
            "  mpiexec -n 12 tilebind run -- ./app\n"
            "  torchrun --nproc-per-node 4 -m tilebind.torch train.py\n"};
}

void require_program(const Arguments& arguments) {
    if (arguments.operands.empty() && !arguments.has("dry-run"))
        refuse("no program was given; write `tilebind run [OPTION...] -- PROGRAM`");
}

}  // namespace tilebind
