// What only real sockets show: slow links, names, many connections, and addresses that change.
#include "relay/net/sockets.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <netdb.h>
#include <sys/resource.h>

#include "support/bytes.h"
#include "tests/harness/poll.h"
#include "tests/harness/proxy.h"
#include "tests/relay/loopback_tree.h"

namespace {

enum class NameServer { Answers, Fails, Hangs };
std::atomic<NameServer> name_server = NameServer::Answers;

}  // namespace

// It stands in for the C library's. Names under .invalid mean this host, and no query for one leaves the process.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the library's names are reserved.
extern "C" int getaddrinfo(const char* name, const char* service, const addrinfo* hints, addrinfo** found) {
  if (name != nullptr && std::string_view(name).ends_with(".invalid")) {
    while (name_server == NameServer::Hangs) std::this_thread::sleep_for(std::chrono::milliseconds(10));
    if (name_server == NameServer::Fails) return EAI_NONAME;
    name = "127.0.0.1";
  }
  return reinterpret_cast<decltype(&getaddrinfo)>(dlsym(RTLD_NEXT, "getaddrinfo"))(name, service, hints, found);
}

namespace fanlog::test {
namespace {

using namespace std::chrono_literals;

struct SocketTree : LoopbackTree {
  ~SocketTree() { name_server = NameServer::Answers; }

  void put_behind(const std::string& name, const Proxy& proxy) {
    file.topology.nodes.at(name).address = Address{"127.0.0.1", proxy.front()};
    file.local[name].listen = Address{"127.0.0.1", proxy.back()};
  }

  // Nothing if the node has no trouble with that subject.
  std::optional<Trouble> trouble(const std::string& name, const std::string& subject) {
    const NodeReport report = node(name).reports("hq").at(0);
    for (const Trouble& each : report.troubles) {
      if (each.subject == subject) return each;
    }
    return std::nullopt;
  }

  Trouble await_trouble(const std::string& name, const std::string& subject, const std::string& part) {
    std::optional<Trouble> found;
    eventually([&] { return (found = trouble(name, subject)) && found->cause.find(part) != std::string::npos; }, part);
    return *found;
  }

  void await_cure(const std::string& name, const std::string& subject) {
    eventually([&] { return !trouble(name, subject); }, "the end of the trouble with " + subject);
  }
};

TEST_CASE("the messages that came before a connection ended are all read, and whole") {
  // ZeroMQ looks for the end of a connection at every hundredth part, which here is in the middle of a message.
  constexpr int kMessages = 200;
  zmq::context_t context;
  const SecretKey key = SecretKey::generate();
  const Address address{"127.0.0.1", free_port()};
  auto parent = link::WatchedSocket::listen(context, address, key);
  const auto child = link::WatchedSocket::dial(context, {address, key.public_key()}, key);
  child->send("", "hello", nullptr);
  link::Parts hello;
  eventually([&] { return !(hello = link::receive_parts(parent->data())).empty(); }, "the child's message");
  const link::Chunk chunk{.bytes = "bytes"};
  for (int i = 0; i < kMessages; ++i) parent->send(hello.front().to_string(), "head", &chunk);
  parent->data().set(zmq::sockopt::linger, 10'000);
  parent.reset();
  eventually([&] { return child->next_event().has_value(); }, "the end of the connection");
  for (int i = 0; i < kMessages; ++i) REQUIRE(link::receive_parts(child->data()).size() == 2);
}

TEST_CASE_METHOD(SocketTree, "a child and the operator connect over a long link") {
  const Proxy link(0, 600ms);
  put_behind("hq", link);
  add("paris", Role::Sink, {"hq"});
  start_all();
  append(3);
  ControlClient client(*file.topology.node("hq").address, key("hq").public_key(), key(kOperator));
  CHECK(client.ask({}, 4s));
  await_all_frames("paris");
}

TEST_CASE_METHOD(SocketTree, "a message that takes longer than any silence reaches a child and the operator") {
  const Proxy link(4000);
  put_behind("hq", link);
  add("paris", Role::Sink, {"hq"});
  // Compressed, the document still needs 6 s.
  file.topology.nodes.at("paris").rules.tables = {to_hex(noise(24'000))};
  start_all();
  append(1, 3000);
  ControlClient client(*file.topology.node("hq").address, key("hq").public_key(), key(kOperator));
  const std::string document = node("hq").active_topology()->document;
  CHECK((client.ask({}, 4s).value().document == document));
  await_all_frames("paris");

  // Neither has had to begin again, and the operator is not sent the document twice.
  CHECK((client.ask({}, 4s).value().document == document));
  CHECK(link.bytes_served() < 72'000);
}

TEST_CASE_METHOD(SocketTree,
                 "a name server that hangs or fails holds up only the links that have never had its answer") {
  add("eu", Role::Relay, {"hq"});
  add("spare", Role::Relay, {"hq"});
  add("paris", Role::Sink, {"spare", "eu"});
  add("rome", Role::Sink, {"spare"});
  file.topology.nodes.at("spare").address->host = "spare.invalid";
  name_server = NameServer::Hangs;
  start_all();
  append(1);
  await_all_frames("paris");
  CHECK(await_trouble("paris", "spare", "no name server answers").severity == Severity::Warning);
  name_server = NameServer::Fails;
  CHECK(await_trouble("rome", "spare", gai_strerror(EAI_NONAME)).severity == Severity::Error);

  name_server = NameServer::Answers;
  await_all_frames("rome");
  await_cure("rome", "spare");

  name_server = NameServer::Hangs;
  stop("spare");
  start("spare");
  append(1);
  await_all_frames("rome");
}

TEST_CASE_METHOD(SocketTree, "a parent dials more children than its first limit of open files allows") {
  constexpr int kChildren = 400;
  SilentPort silent;
  file.topology.nodes.at("hq").address.reset();
  file.local.erase("hq");
  for (int i = 0; i < kChildren; ++i) {
    const std::string name = fmt::format("shop{}", i);
    file.topology.nodes[name] = {.name = name,
                                 .role = Role::Sink,
                                 .address = Address{"127.0.0.1", silent.port()},
                                 .parents = {{"hq", {"hq"}}},
                                 .key = SecretKey::generate().public_key()};
  }
  add("west", Role::Relay, {"hq"});
  rlimit limit{};
  REQUIRE(getrlimit(RLIMIT_NOFILE, &limit) == 0);
  limit.rlim_cur = 256;
  REQUIRE(setrlimit(RLIMIT_NOFILE, &limit) == 0);
  start("hq");
  start("west");
  append(1);
  eventually([&] { return silent.open_connections() == kChildren; }, "all children to be dialled at once");
  await_all_frames("west");
}

TEST_CASE_METHOD(SocketTree, "a running node listens at each address that a topology gives it") {
  add("paris", Role::Sink, {"hq"});
  start_all();
  append(1);
  await_all_frames("paris");
  const auto await_answer = [&] {
    eventually([&] { return ask("paris", {}, key(kOperator)).has_value(); }, "paris to listen");
  };
  std::optional<Address>& address = file.topology.nodes.at("paris").address;
  address = Address{"127.0.0.1", free_port()};
  activate();
  await_answer();

  auto squatter = std::make_unique<SilentPort>();
  address = Address{"127.0.0.1", squatter->port()};
  activate();
  CHECK(await_trouble("paris", "listening port", "cannot listen at " + address->text()).severity == Severity::Error);
  squatter.reset();
  await_answer();
  await_cure("paris", "listening port");
}

TEST_CASE_METHOD(SocketTree, "a node that starts with an old file listens at its topology's address too") {
  add("eu", Role::Relay, {"hq"});
  add("paris", Role::Sink, {"eu"});
  start_all();
  append(1);
  await_all_frames("paris");
  const TopologyFile old_file = file;
  file.topology.nodes.at("eu").address = Address{"127.0.0.1", free_port()};
  activate();
  eventually([&] { return node("paris").active_topology()->topology.version == 2; }, "the new topology");
  append(1);
  await_all_frames("paris");

  stop("eu");
  start("eu", old_file);
  eventually([&] { return ask("eu", {}, key(kOperator)).has_value(); }, "eu to listen");
}

}  // namespace
}  // namespace fanlog::test
