#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "agent/model/app_metrics.h"
#include "proto/recording.pb.h"

// Stores an entity's AppFigures in its AppColumns of proto/recording.proto, and reads them back.
namespace cristat::history {

class AppColumnWriter {
 public:
  // Moments must rise.
  void Add(const AppFigures& figures, int moment);
  void WriteTo(recording::v1::Entity& entity) const;

 private:
  struct Column {
    recording::v1::AppColumn message;
    int64_t last = 0;
  };

  std::map<std::string, Column> columns_;
};

// The entity must outlive it. A column that no writer would have made is passed over.
class AppColumnReader {
 public:
  AppColumnReader() = default;
  explicit AppColumnReader(const recording::v1::Entity& entity);

  // Call it for each moment in turn.
  void Read(int moment, AppFigures& figures);

 private:
  struct Cursor {
    const recording::v1::AppColumn* column;
    uint64_t sum = 0;
  };

  std::vector<Cursor> cursors_;
};

}  // namespace cristat::history
