#include "tools/fanlog/client/cluster_client.h"

#include <unistd.h>

#include <algorithm>
#include <future>
#include <set>
#include <thread>

#include "support/error.h"
#include "support/open_files.h"
#include "support/runtime/file_system.h"
#include "topology/document.h"
#include "topology/keys.h"

namespace fanlog {
namespace {

using namespace std::chrono_literals;
using Steady = std::chrono::steady_clock;

// The first byte over the longest link takes 3 s. From then on the client goes by what the link shows.
constexpr auto kPatience = 4s;
// This gives a node time to start.
constexpr auto kLongestSilence = 10s;
// Each open link holds threads and descriptors, so only a few are kept from one request to the next.
constexpr size_t kMostLinksKept = 32;

size_t most_calls_at_once() {
  constexpr uint64_t kFilesOfLink = 16;
  return std::clamp<uint64_t>(raise_limit_of_open_files() / 2 / kFilesOfLink, 1, 128);
}

}  // namespace

bool is_operator(const TopologyFile& file) {
  return ::access((file.keys_dir / (kOperator + ".key")).c_str(), R_OK) == 0;
}

ClusterClient::ClusterClient(const TopologyFile& file)
    : file_(file), operator_key_(read_secret_key(file.keys_dir, kOperator)) {
  read_stored_documents();
  add_lines(file.topology);
}

void ClusterClient::read_stored_documents() {
  std::error_code no_folder;
  for (const auto& folder : std::filesystem::directory_iterator(file_.data_dir, no_folder)) {
    try {
      const auto document = read_small_file(folder.path() / "topology", kMaxDocumentBytes);
      if (document) learn(*document);
    } catch (const Error&) {
      continue;  // Only a hint is lost, and the folder may well be another user's.
    }
  }
}

void ClusterClient::add_lines(const Topology& topology) {
  for (const auto& entry : topology.nodes) {
    const NodeSpec& spec = entry.second;
    if (!spec.key) continue;
    for (const Address& address : spec.addresses()) add_line(spec.name, {address, *spec.key});
    for (const auto& [stream, parents] : spec.parents) {
      for (const std::string& name : parents) {
        if (const NodeSpec* parent = topology.find(name); parent != nullptr && parent->key) {
          add_lines_through(spec, *parent);
          add_lines_through(*parent, spec);
        }
      }
    }
  }
}

void ClusterClient::add_lines_through(const NodeSpec& neighbour, const NodeSpec& node) {
  if (node.address) return;
  for (const Address& address : neighbour.addresses())
    add_line(node.name, {address, *neighbour.key, node.name, *node.key});
}

void ClusterClient::add_line(const std::string& node, Line line) {
  Lines& lines = lines_[node];
  const auto is_same = [&](const Line& other) {
    return other.address == line.address && other.key == line.key && other.parent_key == line.parent_key;
  };
  if (std::none_of(lines.begin(), lines.end(), is_same)) lines.push_back(std::move(line));
}

TopologyPtr ClusterClient::learn(const std::string& document) {
  if (document.empty()) return nullptr;
  if (const auto known = documents_.find(document); known != documents_.end()) return known->second;
  auto topology = std::make_shared<const Topology>(read_document(document));
  documents_.emplace(document, topology);
  add_lines(*topology);
  if (!newest_ || topology->version > newest_->version) newest_ = topology;
  return topology;
}

std::vector<std::string> ClusterClient::origins() const {
  std::set<std::string> names;
  for (const Topology* topology : {&file_.topology, newest_.get()}) {
    if (topology == nullptr) continue;
    for (std::string& name : topology->origins()) names.insert(std::move(name));
  }
  return {names.begin(), names.end()};
}

std::optional<ControlReply> ClusterClient::try_lines(Lines& lines, const ControlRequest& request) const {
  for (Line& line : lines) {
    if (!line.client) line.client = std::make_unique<ControlClient>(line.address, line.key, operator_key_);
    if (!line.parent.empty()) line.client->reach_parent(line.parent, line.parent_key);
    if (auto reply = line.client->ask(request, kPatience)) {
      if (&line != &lines.front()) std::swap(line, lines.front());
      return reply;
    }
  }
  return std::nullopt;
}

std::optional<Answer> ClusterClient::ask(const std::string& node, const ControlRequest& request) {
  std::optional<ControlReply> reply = try_lines(lines_[node], request);
  if (!reply) return std::nullopt;
  TopologyPtr topology = learn(reply->document);
  return Answer{std::move(*reply), std::move(topology)};
}

std::map<std::string, Answer> ClusterClient::ask_all(const std::vector<std::string>& nodes,
                                                     const ControlRequest& request) {
  const std::set<std::string> distinct(nodes.begin(), nodes.end());
  const auto policy = distinct.size() == 1 ? std::launch::deferred : std::launch::async;
  const size_t most_calls = most_calls_at_once();
  std::map<std::string, Answer> answers;
  for (auto next = distinct.begin(); next != distinct.end();) {
    std::map<std::string, std::future<std::optional<ControlReply>>> calls;
    for (; next != distinct.end() && calls.size() < most_calls; ++next) {
      calls[*next] = std::async(policy, [this, lines = &lines_[*next], &request, many = distinct.size()] {
        auto reply = try_lines(*lines, request);
        if (many > kMostLinksKept) {
          for (Line& line : *lines) line.client.reset();
        }
        return reply;
      });
    }
    for (auto& [node, call] : calls) {
      if (auto reply = call.get()) answers[node].reply = std::move(*reply);
    }
  }
  for (auto& [node, answer] : answers) answer.topology = learn(answer.reply.document);
  return answers;
}

Answer ClusterClient::insist(const std::string& node, const ControlRequest& request, Deadline deadline) {
  auto last_heard = Steady::now();
  while (true) {
    std::optional<Answer> answer = ask(node, request);
    if (answer && (!answer->reply.pending || !answer->reply.error.empty())) return std::move(*answer);
    const auto now = Steady::now();
    if (answer) last_heard = now;
    if (!answer && now >= std::min(deadline, last_heard + kLongestSilence)) throw Error("{}", explain_silence(node));
    if (now >= deadline) {
      throw Error("{} has not finished the request in time, and may still do so. See `fanlog status`.", node);
    }
    std::this_thread::sleep_for(answer ? 10ms : 100ms);
  }
}

std::string ClusterClient::explain_silence(const std::string& node) const {
  const auto lines = lines_.find(node);
  if (lines == lines_.end() || lines->second.empty()) {
    return fmt::format("{0} cannot be asked without its public key. Copy {0}.pub into {1}.", node,
                       file_.keys_dir.string());
  }
  if (const Line& line = lines->second.front(); !line.parent.empty()) {
    return fmt::format(
        "{0} has no address, and does not answer through its neighbour at {1}. Start both with `fanlog run`.", node,
        line.address.text());
  }
  return fmt::format(
      "{0} does not answer at {1}. Start it with `fanlog run {0}`; if it runs, compare {0}.pub and operator.pub with "
      "those on its host.",
      node, lines->second.front().address.text());
}

}  // namespace fanlog
