#include "relay/node/listening.h"

#include "support/log.h"
#include "support/runtime/pacing.h"
#include "support/text/text.h"
#include "topology/settings/node_settings.h"

namespace fanlog {
namespace {

using FormerAddresses = link::EventLoop::FormerAddresses;

std::vector<Address> listens_of(const TopologyFile& file, const std::string& name) {
  const auto local = file.local.find(name);
  if (local == file.local.end() || !local->second.listen) return {};
  std::vector<Address> addresses = local->second.spare_listens;
  addresses.insert(addresses.begin(), *local->second.listen);
  return addresses;
}

std::vector<Address> default_listens(const NodeSpec& spec) {
  std::vector<Address> listens;
  for (const Address& address : spec.addresses()) listens.push_back(default_listen(spec, address));
  return listens;
}

// A node with several addresses is at the first that its host has.
void listen_at_first(link::EventLoop& loop, const std::vector<Address>& addresses, Instant patient_until) {
  for (;; sleep_for(std::chrono::milliseconds(50))) {
    std::vector<std::string> failures;
    for (const Address& address : addresses) {
      try {
        return loop.listen(address);
      } catch (const Error& failure) {
        failures.emplace_back(failure.what());
      }
    }
    if (steady_now() >= patient_until) throw Error("{}", join(failures, "; "));
  }
}

}  // namespace

Listening::Listening(TopologyFile file, const link::TopologyStore& topology_store, link::EventLoop& loop,
                     Instant patient_until)
    : file_(std::move(file)), topology_store_(topology_store), loop_(loop) {
  const std::vector<Address> addresses = listens_of(file_, topology_store.name());
  if (addresses.empty()) {
    former_ = FormerAddresses::Close;
  } else {
    listen_at_first(loop, addresses, patient_until);
  }
}

void Listening::advance(link::Protocol& protocol) {
  const bool looks = steady_now() >= look_at_;
  if (!looks && followed_version_ == topology_store_.version()) return;
  const NodeSpec& self = topology_store_.topology().node(topology_store_.name());
  const bool is_first = !std::exchange(followed_version_, topology_store_.version());
  const bool has_moved = std::exchange(followed_addresses_, self.addresses()) != self.addresses();
  if (has_moved && !is_first) former_ = FormerAddresses::Close;
  // After a failure the operator may have put a `listen` into the file.
  const bool tries_anew = looks && former_ == FormerAddresses::Close && loop_.listening_failure();
  if (has_moved || tries_anew) {
    if (!is_first) read_file_again();
    loop_.listen_soon(self.address ? addresses_for(self) : std::vector<Address>(), former_);
  }
  look_at_ = steady_now() + link::kHeartbeat;
  note_troubles(protocol);
}

void Listening::read_file_again() {
  try {
    if (file_.kinds != nullptr) file_ = read_topology_file(file_.path, *file_.kinds);
  } catch (const Error& failure) {
    log::debug("{}", failure.what());
  }
}

// A `listen` in the file holds whatever the address is, as a router may be forwarding that address to it.
std::vector<Address> Listening::addresses_for(const NodeSpec& self) const {
  const NodeSpec* filed = file_.topology.find(self.name);
  std::vector<Address> listens = listens_of(file_, self.name);
  if (filed != nullptr && !listens.empty() && listens != default_listens(*filed)) return listens;
  return default_listens(self);
}

void Listening::note_troubles(link::Protocol& protocol) {
  const Severity of_port = former_ == FormerAddresses::Close ? Severity::Error : Severity::Warning;
  protocol.set_trouble("listening port", loop_.listening_failure(), of_port, 2 * link::kHeartbeat);
  protocol.set_trouble("open files", loop_.shortage_of_files(), Severity::Error, {});
}

}  // namespace fanlog
