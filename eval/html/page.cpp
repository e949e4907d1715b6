#include "eval/html/page.h"

#include <algorithm>
#include <array>
#include <sstream>

#include "core/checkpoint/run_directory.h"
#include "eval/html/element.h"
#include "eval/html/style.h"

namespace rectool {

struct Page::Tree {
  pugi::xml_document document;
  Element root = Element(document).add("html", {{"lang", "en"}});
  Element head = root.add("head");
  Element body = root.add("body");
  Element heading = body.add("h1");
  Element top = body.add("header");
  Element section = body.add("section");
};

Page::Page(std::string_view title) : tree_(std::make_unique<Tree>()) {
  Element& head = tree_->head;
  head.add("meta", {{"charset", "utf-8"}});
  head.add("meta", {{"name", "viewport"}, {"content", "width=device-width, initial-scale=1"}});
  head.add("meta",
           {{"http-equiv", "Content-Security-Policy"}, {"content", "default-src 'none'; style-src 'unsafe-inline'"}});
  head.add("title", {}, title);
  head.add("style", {}, kPageStyle);
  tree_->heading.add("span", {}, title);
}

Page::~Page() = default;

void Page::start_section(std::string_view title) {
  tree_->section = tree_->body.add("section");
  tree_->section.add("h2", {}, title);
}

void Page::add_note(std::string_view text) { tree_->section.add("p", {{"class", "wide note"}}, text); }

void Page::add_code(std::string_view text) { tree_->section.add("pre", {{"class", "wide"}}, text); }

void Page::add_figures(std::span<const KeyFigure> figures) {
  Element list = tree_->section.add("dl", {{"class", "wide"}});
  for (const KeyFigure& figure : figures) {
    Element item = list.add("div");
    item.add("dt", {}, figure.name);
    item.add("dd", {}, figure.value).add("small", {}, figure.remark);
  }
}

void Page::add_table(const TextTable& table) {
  Element element = tree_->section.add("div", {{"class", "wide"}}).add("table");
  for (const std::vector<std::string>& cells : table.rows()) {
    Element row = element.add("tr");
    for (size_t column = 0; column < cells.size(); ++column) {
      row.add(&cells == &table.rows().front() ? "th" : "td", {{"class", table.aligns_left(column) ? "text" : "number"}},
              cells[column]);
    }
  }
}

void Page::add_bars(std::string_view title, std::span<const Bar> bars) {
  if (bars.empty()) return;
  const double longest = std::ranges::max(bars, {}, &Bar::length).length;
  Element figure = tree_->section.add("figure");
  figure.add("figcaption", {}, title);
  Element rows = figure.add("div", {{"class", "bars"}});
  for (const Bar& bar : bars) {
    rows.add("span", {}, bar.name);
    rows.add("div", {{"class", "bar"},
                     {"style", fmt::format("width: {:.1f}%", longest > 0 ? 100 * bar.length / longest : 0)}});
    rows.add("span", {{"class", "number"}}, bar.text);
  }
}

void Page::add_estimates(std::string_view title, std::span<const Estimate> estimates) {
  if (estimates.empty()) return;
  const double left = std::min(0.0, std::ranges::min(estimates, {}, &Estimate::low).low);
  const double right = std::max(0.0, std::ranges::max(estimates, {}, &Estimate::high).high);
  const double scale = right > left ? 100 / (right - left) : 0;
  Element figure = tree_->section.add("figure", {{"class", "wide"}});
  figure.add("figcaption", {}, title);
  Element rows = figure.add("div", {{"class", "bars"}});
  for (const Estimate& estimate : estimates) {
    rows.add("span", {}, estimate.name);
    Element track = rows.add("div", {{"class", "track"}});
    const auto span = [&](const char* style, double from, double to) {
      track.add("div", {{"class", style},
                        {"style", fmt::format("left: {:.1f}%; width: {:.1f}%", (std::min(from, to) - left) * scale,
                                              std::abs(to - from) * scale)}});
    };
    span("bar", 0, estimate.value);
    span("zero", 0, 0);
    span("range", estimate.low, estimate.high);
    rows.add("span", {{"class", "number"}}, estimate.text);
  }
}

void Page::add_chart(const Chart& chart) {
  if (chart.empty()) return;
  Element figure = tree_->section.add("figure");
  figure.add("figcaption", {}, chart.title);
  draw(chart, figure);
}

std::string Page::html() {
  constexpr std::array kTones{"good", "doubtful", "bad"};
  const Verdict::Tone tone =
      std::max(verdict_.tone, warnings_.empty() ? Verdict::Tone::kGood : Verdict::Tone::kDoubtful);
  Element& top = tree_->top;
  top.clear();
  Element verdict = top.add("p", {{"class", fmt::format("verdict {}", kTones.at(static_cast<size_t>(tone)))}});
  verdict.add("strong", {},
              verdict_.headline + (warnings_.empty() ? "" : ", with " + count_of(warnings_.size(), "warning")));
  verdict.add("span", {}, verdict_.detail);
  for (const Warning& warning : warnings_) {
    Element box = top.add("p", {{"class", "warning"}});
    box.add("code", {}, warning.code);
    box.add("span", {}, warning.message);
  }

  std::ostringstream text;
  text << kPageSignature;
  tree_->document.save(text, "", pugi::format_raw | pugi::format_no_declaration);
  return text.str() + "\n";
}

}  // namespace rectool
