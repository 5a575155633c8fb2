#pragma once

#include "sink/target/stored_rows.h"
#include "sink/target/table_loader.h"
#include "sink/target/target.h"

namespace fanlog {

// The base of a target that keeps rows. Changes reach its `apply` gathered by table. Triggers and foreign keys must be
// quiet on such a target, so that the order between tables does not matter within one transaction.
class DatabaseTarget : public Target, public TableLoader, public StoredRows {
 public:
  TargetTraits traits() const override;
  std::unique_ptr<ChangeWriter> new_writer() final;
  TableLoader& loader() final { return *this; }
  StoredRows* stored_rows() final { return this; }
};

}  // namespace fanlog
