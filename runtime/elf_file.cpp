#include "runtime/elf_file.hpp"

#include <elf.h>

#include <algorithm>
#include <cstring>

#include "kjit/error.hpp"

namespace kjit::runtime {
namespace {

void require_sound(bool holds) {
  if (!holds) throw Error(ErrorCode::invalid_argument, "the binary is not a sound ELF file");
}

std::string_view slice(std::string_view bytes, std::uint64_t offset, std::uint64_t size) {
  require_sound(offset <= bytes.size() && size <= bytes.size() - offset);
  return bytes.substr(offset, size);
}

template <class Record>
Record read(std::string_view bytes, std::uint64_t offset) {
  Record record;
  std::memcpy(&record, slice(bytes, offset, sizeof record).data(), sizeof record);
  return record;
}

template <class Record>
std::vector<Record> read_all(std::string_view bytes) {
  std::vector<Record> records(bytes.size() / sizeof(Record));
  for (std::size_t i = 0; i < records.size(); ++i)
    records[i] = read<Record>(bytes, i * sizeof(Record));
  return records;
}

std::string_view string_at(std::string_view table, std::size_t offset) {
  table.remove_prefix(std::min(offset, table.size()));
  return table.substr(0, table.find('\0'));
}

const ElfFile::Section& section_at(const std::vector<ElfFile::Section>& sections,
                                   std::size_t index) {
  require_sound(index < sections.size());
  return sections[index];
}

ElfFile::Symbol::Kind kind_of(const Elf64_Sym& symbol) {
  using Kind = ElfFile::Symbol::Kind;
  switch (ELF64_ST_TYPE(symbol.st_info)) {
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

ElfFile::ElfFile(std::string bytes) : bytes_(std::move(bytes)) {
  const auto file = read<Elf64_Ehdr>(bytes_, 0);
  require_sound(bytes_.starts_with(ELFMAG) && file.e_ident[EI_CLASS] == ELFCLASS64 &&
                file.e_shstrndx < file.e_shnum);
  const auto headers =
      read_all<Elf64_Shdr>(slice(bytes_, file.e_shoff, file.e_shnum * sizeof(Elf64_Shdr)));
  const std::string_view names =
      slice(bytes_, headers[file.e_shstrndx].sh_offset, headers[file.e_shstrndx].sh_size);
  for (const Elf64_Shdr& header : headers) {
    // A cubin has types of its own for sections that take no space in the file.
    const bool is_stored =
        header.sh_type != SHT_NOBITS &&
        (header.sh_type < SHT_LOPROC || header.sh_offset + header.sh_size <= bytes_.size());
    sections_.push_back({string_at(names, header.sh_name), header.sh_type, header.sh_flags,
                         header.sh_addr, header.sh_size, header.sh_link,
                         is_stored ? slice(bytes_, header.sh_offset, header.sh_size) : ""});
  }
}

std::optional<std::string_view> ElfFile::section(std::string_view name) const {
  for (const Section& one : sections_) {
    if (one.type != SHT_NOBITS && one.name == name) return one.contents;
  }
  return std::nullopt;
}

std::optional<std::string_view> ElfFile::note(std::string_view owner, std::uint32_t type) const {
  const auto padded = [](std::uint64_t size) { return (size + 3) / 4 * 4; };
  for (const Section& one : sections_) {
    for (std::uint64_t at = 0; one.type == SHT_NOTE && at < one.contents.size();) {
      const auto header = read<Elf64_Nhdr>(one.contents, at);
      const std::uint64_t name = at + sizeof header;
      const std::uint64_t body = name + padded(header.n_namesz);
      if (header.n_type == type && slice(one.contents, name, header.n_namesz).starts_with(owner))
        return slice(one.contents, body, header.n_descsz);
      at = body + padded(header.n_descsz);
    }
  }
  return std::nullopt;
}

bool ElfFile::has_mutable_data() const {
  return std::ranges::any_of(sections_, [](const Section& one) {
    return (one.flags & SHF_WRITE) != 0 && one.size > 0 && !one.name.starts_with(".nv.shared");
  });
}

std::vector<ElfFile::Symbol> ElfFile::symbols() const {
  std::vector<Symbol> found;
  for (const Section& table : sections_) {
    if (table.type != SHT_SYMTAB) continue;
    for (const Elf64_Sym& entry : read_all<Elf64_Sym>(table.contents)) {
      found.push_back(
          {std::string(string_at(section_at(sections_, table.link).contents, entry.st_name)),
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
  const Section& holder = section_at(sections_, symbol.section);
  return slice(holder.contents, symbol.address - holder.address, symbol.size);
}

// The relocation names a visible function, and gives the address of a hidden one.
std::string ElfFile::function_pointed_to(const Symbol& pointer) const {
  for (const Section& table : sections_) {
    if (table.type != SHT_RELA) continue;
    for (const Elf64_Rela& relocation : read_all<Elf64_Rela>(table.contents)) {
      if (relocation.r_offset != pointer.address) continue;
      const auto named = read<Elf64_Sym>(section_at(sections_, table.link).contents,
                                         ELF64_R_SYM(relocation.r_info) * sizeof(Elf64_Sym));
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
