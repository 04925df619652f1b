/** FNV-1a, as a 32-bit integer. A set of these is cheaper than a set of strings, each of which V8 would intern. */
export function hashName(name: string): number {
  let hash = 0x811c9dc5 | 0
  for (let index = 0; index < name.length; index++)
    hash = Math.imul(hash ^ name.charCodeAt(index), 0x01000193)
  return hash
}
