#pragma once

#include <functional>
#include <string>

#include "origin/notes.h"
#include "origin/postgres/wal/lsn.h"
#include "support/postgres/connection.h"

// A slot can be dropped, invalidated or read by someone else, and a publication altered, with no error for the origin.
// What is here finds out whether the source still gives every change after the stream's end.
namespace fanlog::pg_source {

// The notes that only a PostgreSQL source needs. Each is empty until it is set.
class SourceNotes : public OriginNotes {
 public:
  using OriginNotes::OriginNotes;

  std::string publication_version() const { return read("publication"); }
  void set_publication_version(const std::string& version) const { write("publication", version); }

  // SourceServer keeps these two: the timelines that the stream came from, and the newest position that a load saw.
  std::string lineage() const { return read("timelines"); }
  void set_lineage(const std::string& lineage) const { write("timelines", lineage); }
  std::string loaded_to() const { return read("loaded-to"); }
  void set_loaded_to(const std::string& lsn) const { write("loaded-to", lsn); }
};

// It changes whenever the publication is altered, but not when tables come and go. It is empty unless the publication
// has every kind of change.
std::string publication_version(pg::Connection& source, const std::string& name);
// The error for a publication whose version is empty.
Error altered_publication_error(const std::string& name);

// Says why the source has invalidated the slot. It is empty if the slot is good or is not there.
std::string invalidation_of_slot(pg::Connection& source, const std::string& name);

// Is given evidence that the source has another history, which will not be there for long.
using ForkHandler = std::function<void(const std::string&)>;

// Says why the slot cannot give every change after `position`. It is empty if the slot shows no reason.
std::string gap_in_source(pg::Connection& source, const std::string& name, Lsn position, const SourceNotes& notes,
                          const ForkHandler& on_fork);

}  // namespace fanlog::pg_source
