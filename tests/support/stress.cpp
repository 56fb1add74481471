#include "tests/support/stress.hpp"

#include <unistd.h>

#include <cctype>

#include "base/files.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "client/daemon_start.hpp"

namespace kjit::test {
namespace {

std::string fact_about(pid_t pid, const char* file) try {
  return read_file(fmt::format("/proc/{}/{}", pid, file));
} catch (const Error&) {
  return "";
}

}  // namespace

int stress_size(int quick, int full) {
  return environment_variable("KJIT_STRESS").empty() ? quick : full;
}

bool is_running(pid_t pid) {
  const std::string status = fact_about(pid, "stat");
  return !status.empty() && !contains(status, ") Z ");
}

std::size_t open_descriptors(pid_t pid) {
  return list_directory(fmt::format("/proc/{}/fd", pid)).size();
}

// A daemon has the folder in KJIT_HOME, and a worker and its children have it in TMPDIR.
std::vector<pid_t> Stress::processes(const std::string& name) const {
  std::vector<pid_t> found;
  for (const std::string& entry : list_directory("/proc")) {
    if (std::isdigit(file_name(entry)[0]) == 0) continue;
    const pid_t pid = std::stoi(file_name(entry));
    if (contains(fact_about(pid, "environ"), path("")) && is_running(pid) &&
        (name.empty() || fact_about(pid, "comm") == name + "\n"))
      found.push_back(pid);
  }
  return found;
}

void Stress::start_daemon(std::vector<std::string> options) {
  options.insert(options.begin(), {built_file("kjitd"), "--detach"});
  const Output started = run_and_capture({options});
  ASSERT_EQ(started.status, 0) << started.text;
}

protocol::Channel Stress::raw_client() {
  client();
  protocol::Channel channel(protocol::connect_to(protocol::Locations::from_environment()));
  channel.send(1, client::make_hello());
  protocol::expect<protocol::Welcome>(channel.receive().value().message);
  return channel;
}

Source Stress::source_for(int value) {
  return Source::text(fmt::format("__global__ void k(int* y) {{ *y = {}; }}", value));
}

Kernel Stress::compile_for(Client& through, int value, Backend backend) {
  return through.compile(source_for(value), "k", target_for(backend));
}

int Stress::run(Device& device, const Kernel& kernel) {
  const Buffer<int> y = device.output<int>(1);
  device.launch(kernel.bind({}, y));
  return y.download().at(0);
}

std::vector<std::string> Stress::scratch_folders() {
  std::vector<std::string> folders;
  for (const std::string& root : protocol::Locations::from_environment().scratch_dirs) {
    for (std::string& folder : list_directory(root)) folders.push_back(std::move(folder));
  }
  return folders;
}

}  // namespace kjit::test
