#include <fmt/core.h>

#include "base/text.hpp"
#include "sweep/results/results_json.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/output.hpp"
#include "tools/report/terminal.hpp"

namespace kjit::cli {

int run(const DevicesCommand& command) {
  const Output output(command.json);
  const DeviceList list = Client().devices();
  Json json{{"devices", Json::array()}, {"unavailable", Json::object()}};
  report::Table table({"back end", ">#", "name", "arch", ">memory", ">cache", ">multiprocessors",
                       ">peak GB/s", "driver"});
  for (const DeviceInfo& device : list.devices) {
    json["devices"].push_back(to_json(device));
    table.add({std::string(to_string(device.backend)), std::to_string(device.index), device.name,
               device.arch, describe_bytes(device.memory_bytes), describe_bytes(device.cache_bytes),
               std::to_string(device.multiprocessors),
               device.peak_gb_per_s > 0 ? fmt::format("{:.0f}", device.peak_gb_per_s) : "",
               device.driver});
  }
  std::string text = table.text();
  for (const auto& [backend, reason] : list.unavailable) {
    json["unavailable"][backend] = reason;
    text += printable(fmt::format("  {}: {}\n", backend, reason));
  }
  output.json(dump_json(json, 1));
  output.text(text);
  return done;
}

int run(const DaemonCommand& command) {
  const Output output(command.json);
  std::optional<Client> client =
      command.action == "start" ? Client() : Client::connect_if_running();
  if (!client || command.action == "stop") {
    if (client) client->stop_daemon();
    output.json(dump_json({{"running", false}}, 1));
    output.text(client ? "kjitd has stopped\n" : "kjitd is not running\n");
    return command.action == "stop" ? done : job_failed;
  }
  const DaemonStatus status = client->status();
  output.json(dump_json({{"running", true},
                         {"version", status.version},
                         {"pid", status.pid},
                         {"socket", status.socket},
                         {"log", status.log},
                         {"uptime_s", status.uptime.count()},
                         {"clients", status.clients},
                         {"compile_slots", status.compile_slots},
                         {"compile_workers", status.compile_workers},
                         {"device_workers", status.device_workers},
                         {"queued_compiles", status.queued_compiles},
                         {"compiled", status.compiled},
                         {"programs", status.programs},
                         {"precompiled_header_uses", status.precompiled_header_uses},
                         {"cache_hits", status.cache_hits},
                         {"notices", status.notices}},
                        1));
  output.text(printable(fmt::format(
      "kjitd {} is running as pid {}, for {} s\n  socket    {}\n  log       {}\n  clients   {}\n"
      "  workers   {} compile, {} device\n  compiles  {} done, {} queued, {} cache hits\n",
      status.version, status.pid, status.uptime.count(), status.socket, status.log, status.clients,
      status.compile_workers, status.device_workers, status.compiled, status.queued_compiles,
      status.cache_hits)));
  for (const std::string& notice : status.notices)
    output.text(printable(fmt::format("  notice    {}\n", notice)));
  return done;
}

}  // namespace kjit::cli
