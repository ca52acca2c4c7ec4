#include <string>

int RunJob(const std::string& address);

int main(int argc, char** argv) { return argc == 2 ? RunJob(argv[1]) : 2; }
