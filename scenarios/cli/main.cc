#include "scenarios/cli/command_line.h"

int main(int argc, char** argv) { return podsim::run_command_line(argc, argv); }
