#include "runtime/elf_file.hpp"

#include <gelf.h>

#include <algorithm>

#include "kjit/error.hpp"

namespace kjit::runtime {
namespace {

struct Section {
  Elf_Scn* handle;
  GElf_Shdr header;
};

void require_sound(bool holds) {
  if (!holds) throw Error(ErrorCode::invalid_argument, "the binary is not a sound ELF file");
}

std::vector<Section> sections_of(Elf* elf) {
  std::vector<Section> sections;
  for (Elf_Scn* handle = nullptr; (handle = elf_nextscn(elf, handle)) != nullptr;) {
    Section& section = sections.emplace_back(Section{handle, {}});
    require_sound(gelf_getshdr(handle, &section.header) != nullptr);
  }
  return sections;
}

std::string_view string_at(Elf* elf, std::size_t table, std::size_t offset) {
  const char* text = elf_strptr(elf, table, offset);
  return text != nullptr ? text : "";
}

std::string_view slice(std::string_view bytes, std::uint64_t offset, std::uint64_t size) {
  require_sound(offset <= bytes.size() && size <= bytes.size() - offset);
  return bytes.substr(offset, size);
}

ElfFile::Symbol::Kind kind_of(const GElf_Sym& symbol) {
  using Kind = ElfFile::Symbol::Kind;
  switch (GELF_ST_TYPE(symbol.st_info)) {
    case STT_FUNC:
      return Kind::function;
    case STT_OBJECT:
      return Kind::object;
    case STT_TLS:
      return Kind::thread_local_object;
    default:
      return Kind::other;
  }
}

}  // namespace

void ElfFile::End::operator()(Elf* elf) const { elf_end(elf); }

ElfFile::ElfFile(std::string bytes) : bytes_(std::move(bytes)) {
  elf_version(EV_CURRENT);
  elf_.reset(elf_memory(bytes_.data(), bytes_.size()));
  require_sound(elf_ && elf_kind(elf_.get()) == ELF_K_ELF);
}

std::optional<std::string_view> ElfFile::section(std::string_view name) const {
  std::size_t names = 0;
  require_sound(elf_getshdrstrndx(elf_.get(), &names) == 0);
  for (const auto& [handle, header] : sections_of(elf_.get())) {
    if (header.sh_type != SHT_NOBITS && string_at(elf_.get(), names, header.sh_name) == name) {
      return slice(bytes_, header.sh_offset, header.sh_size);
    }
  }
  return std::nullopt;
}

std::optional<std::string_view> ElfFile::note(std::string_view owner, std::uint32_t type) const {
  for (const auto& [handle, header] : sections_of(elf_.get())) {
    Elf_Data* data = header.sh_type == SHT_NOTE ? elf_getdata(handle, nullptr) : nullptr;
    if (data == nullptr) continue;
    const std::string_view notes(static_cast<const char*>(data->d_buf), data->d_size);
    GElf_Nhdr found;
    std::size_t name = 0;
    std::size_t body = 0;
    for (std::size_t at = 0; (at = gelf_getnote(data, at, &found, &name, &body)) != 0;) {
      if (found.n_type == type && slice(notes, name, found.n_namesz).starts_with(owner)) {
        return slice(notes, body, found.n_descsz);
      }
    }
  }
  return std::nullopt;
}

bool ElfFile::has_mutable_data() const {
  std::size_t names = 0;
  require_sound(elf_getshdrstrndx(elf_.get(), &names) == 0);
  const std::vector<Section> sections = sections_of(elf_.get());
  return std::any_of(sections.begin(), sections.end(), [&](const Section& one) {
    return (one.header.sh_flags & SHF_WRITE) != 0 && one.header.sh_size > 0 &&
           !string_at(elf_.get(), names, one.header.sh_name).starts_with(".nv.shared");
  });
}

std::vector<ElfFile::Symbol> ElfFile::symbols() const {
  std::vector<Symbol> found;
  for (const auto& [handle, header] : sections_of(elf_.get())) {
    if (header.sh_type != SHT_SYMTAB) continue;
    Elf_Data* data = elf_getdata(handle, nullptr);
    GElf_Sym entry;
    for (int i = 0; gelf_getsym(data, i, &entry) != nullptr; ++i) {
      found.push_back({std::string(string_at(elf_.get(), header.sh_link, entry.st_name)),
                       kind_of(entry), entry.st_value, entry.st_size, entry.st_shndx});
    }
  }
  return found;
}

std::optional<ElfFile::Symbol> ElfFile::symbol(std::string_view name) const {
  for (Symbol& found : symbols()) {
    if (found.name == name && found.section != SHN_UNDEF) return std::move(found);
  }
  return std::nullopt;
}

std::string_view ElfFile::contents(const Symbol& symbol) const {
  GElf_Shdr header;
  require_sound(gelf_getshdr(elf_getscn(elf_.get(), symbol.section), &header) != nullptr);
  return slice(slice(bytes_, header.sh_offset, header.sh_size), symbol.address - header.sh_addr,
               symbol.size);
}

// The relocation names a visible function, and gives the address of a hidden one.
std::string ElfFile::function_pointed_to(const Symbol& pointer) const {
  for (const auto& [handle, header] : sections_of(elf_.get())) {
    if (header.sh_type != SHT_RELA) continue;
    Elf_Data* data = elf_getdata(handle, nullptr);
    GElf_Rela relocation;
    for (int i = 0; gelf_getrela(data, i, &relocation) != nullptr; ++i) {
      if (relocation.r_offset != pointer.address) continue;
      GElf_Sym named{};
      gelf_getsym(elf_getdata(elf_getscn(elf_.get(), header.sh_link), nullptr),
                  static_cast<int>(GELF_R_SYM(relocation.r_info)), &named);
      for (const Symbol& symbol : symbols()) {
        if (symbol.kind == Symbol::Kind::function &&
            symbol.address == named.st_value + relocation.r_addend)
          return symbol.name;
      }
    }
  }
  return "";
}

}  // namespace kjit::runtime
