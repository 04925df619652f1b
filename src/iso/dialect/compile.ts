import { type CharacterTable, getCharacterTable } from '../codec/character-table.ts'
import { compileField, type Field, maxMessageCharacters, maxOverheadBytes } from '../codec/field.ts'
import type { FieldNode } from '../composite/types.ts'
import { fieldPolicies } from '../masking/sensitive-fields.ts'
import { compileNode } from './compile-node.ts'
import { standardFields } from './iso1987.ts'
import { standardFields1993 } from './iso1993.ts'
import type { DialectDefinition, Edition, Encodings } from './schema.ts'

export interface Dialect {
  readonly name: string
  readonly edition: Edition
  readonly mti: Field
  readonly bitmap: Field
  /** The code page of most text fields. */
  readonly codePage: CharacterTable
  /** `unflagged`: always sent, with bit 1 left clear. */
  readonly secondaryBitmap: 'when-needed' | 'always' | 'unflagged'
  /** 192 if the dialect has fields above 128. Bit 65 then flags a third bitmap. */
  readonly maxFieldNumber: 128 | 192
  /** An upper bound on the size of a message. */
  readonly maxMessageBytes: number
  /** By field number. */
  readonly fields: readonly (Field | undefined)[]
  /** By field number: each of `fields` with its subfields and storage policy. */
  readonly nodes: readonly (FieldNode | undefined)[]
  /** The names of unsupported jPOS classes, by field number. These fields are absent from `fields`. */
  readonly unsupportedClasses: ReadonlyMap<number, string>
  /** The path of the CVV, such as `48` or `127.10`: the `cvvField` key of a dialect file. */
  readonly cvvPath: string
  /** The number of the field that contains `cvvPath`. */
  readonly cvvField: number
  /** The only fields that may be stored or logged whole. */
  readonly storedFields: ReadonlySet<number>
}

const defaultEncodings: Encodings = { numeric: 'ascii', text: 'ascii', binary: 'binary', prefix: 'ascii' }

/** Compiles a validated definition whose `extend` has been resolved. */
export function compileDialect(definition: DialectDefinition): Dialect {
  const { name = 'custom', edition = 1987, mti = 'ascii', bitmap = 'binary', hexCase } = definition
  if (!definition.fields) throw new Error('fields is missing; list them, or add "extend: iso87-ascii"')
  const cvvPath = String(definition.cvvField ?? 48)
  const cvvField = Number.parseInt(cvvPath, 10)
  const encodings = { ...defaultEncodings, ...definition.encodings }
  const { sensitiveFields, nonSensitiveFields } = fieldPolicies[edition]
  const hasThirdBitmap = Object.entries(definition.fields).some(([key, field]) => Number(key) > 128 && field)
  const maxFieldNumber = hasThirdBitmap ? 192 : 128
  const nodes = new Array<FieldNode | undefined>(maxFieldNumber + 1).fill(undefined)
  const unsupportedClasses = new Map<number, string>()
  for (const [key, field] of Object.entries(definition.fields)) {
    const number = Number(key)
    if (field === null || (number === 65 && hasThirdBitmap)) continue
    if (field.unsupported) {
      unsupportedClasses.set(number, field.unsupported)
      continue
    }
    const standardName = (edition === 1987 ? standardFields : standardFields1993)[number]?.name ?? ''
    nodes[number] = compileNode(
      { name: standardName, ...field },
      {
        path: key,
        key,
        hexCase,
        encodings,
        dialectEncodings: encodings,
        hasImplicitLength: false,
        isStoredByDefault: nonSensitiveFields.has(number),
        isCardData: sensitiveFields.has(number),
        cvvKeys: number === cvvField ? cvvPath.split('.').slice(1) : undefined,
        isInsideCvv: false,
      },
    )
  }
  if (definition.cvvField && !nodes[cvvField]) throw new Error(`cvvField is ${cvvPath}; add that to fields`)
  const fields = nodes.map((node) => node?.field)
  const fixed = { prefix: 0, prefixEncoding: 'ascii' } as const
  return {
    name,
    edition,
    mti: compileField(0, { name: 'MTI', type: 'n', length: 4, encoding: mti, ...fixed }),
    bitmap: compileField(1, { name: 'Bitmap', type: 'b', length: 8, encoding: bitmap, ...fixed }, hexCase),
    codePage: selectCodePage(fields),
    secondaryBitmap:
      definition.bitmapBytes === 16 ? 'unflagged' : (definition.secondaryBitmap ?? 'when-needed'),
    maxFieldNumber,
    maxMessageBytes: computeMaxMessageBytes(fields),
    fields,
    nodes,
    unsupportedClasses,
    cvvPath,
    cvvField,
    storedFields: new Set(nodes.flatMap((node, number) => (node?.isStored ? [number] : []))),
  }
}

function selectCodePage(fields: (Field | undefined)[]): CharacterTable {
  const codePages = fields.flatMap((field) => field?.codePage ?? [])
  const groups = [...Map.groupBy(codePages, (codePage) => codePage).values()]
  return groups.sort((a, b) => b.length - a.length)[0]?.[0] ?? getCharacterTable('ans', 'ascii')
}

/** The codec's scratch buffer has no bounds checks, so the largest possible message must fit in it. */
function computeMaxMessageBytes(fields: (Field | undefined)[]): number {
  const characterCount = fields.reduce((sum, field) => sum + (field?.characters ?? 0), 0)
  if (characterCount <= maxMessageCharacters) return characterCount + maxOverheadBytes
  throw new Error(
    `the field lengths total ${characterCount} characters, and the limit is ${maxMessageCharacters}; lower the largest`,
  )
}
