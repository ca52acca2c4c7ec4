#include "client/cli/loadtest/interrupt.h"

#include <semaphore.h>

#include <array>
#include <csignal>

namespace tensift::loadtest {
namespace {

constexpr std::array kSignals = {SIGINT, SIGTERM, SIGHUP};

sem_t signalled;

}  // namespace

Interrupt::Interrupt() {
  sem_init(&signalled, 0, 0);
  listener_ = std::thread([this] {
    while (sem_wait(&signalled) != 0) continue;
    source_.request_stop();
  });
  for (const int number : kSignals) {
    const auto before = std::signal(number, [](int) { sem_post(&signalled); });
    if (number == SIGHUP && before == SIG_IGN) std::signal(number, SIG_IGN);  // Under nohup.
  }
}

Interrupt::~Interrupt() {
  for (const int number : kSignals) std::signal(number, SIG_DFL);
  sem_post(&signalled);
  listener_.join();
}

}  // namespace tensift::loadtest
