import t from 'tap'
import { decodeField } from '../../../src/iso/codec/decode-field.ts'
import { encodeField } from '../../../src/iso/codec/encode.ts'
import { getScratch } from '../../../src/iso/codec/scratch.ts'
import { decode, encode, loadDialect } from '../../../src/iso/index.ts'

const pan = '4111111111111111'
const findResidueOffset = () => getScratch().subarray(0, 16_384).findIndex(Boolean)

for (const name of ['iso87-ascii', 'iso87-bcd', 'iso87-ebcdic']) {
  t.test(`${name} leaves no bytes in the scratch buffer`, async (t) => {
    const dialect = loadDialect(name)
    const assertCleared = (label) => t.equal(findResidueOffset(), -1, label)
    for (const length of [1, 41, 999]) {
      const fields = { 2: pan, 52: 'FF'.repeat(8), 55: 'AB'.repeat(length), 127: 'é'.repeat(length) }
      const bytes = encode(dialect, { mti: '0100', fields })
      assertCleared('after encode')
      t.same(decode(dialect, bytes).fields, fields)
      assertCleared('after decode')
      t.throws(() => decode(dialect, bytes.subarray(0, -1)), /truncated/)
      assertCleared('after a DecodeError')
      t.throws(() => encode(dialect, { mti: '0100', fields: { ...fields, 128: 'ABCDEF012345678x' } }), /hex/)
      assertCleared('after an EncodeError')
    }

    const panField = dialect.fields[2]
    const bytes = encodeField(panField, pan)
    assertCleared('after encodeField')
    t.equal(decodeField(panField, bytes, 0).value, pan)
    assertCleared('after decodeField')
    t.throws(() => encodeField(panField, `${pan}x`), /digit/)
    assertCleared('after an EncodeError of one field')
    t.throws(() => decodeField(panField, bytes.fill(0xaa, bytes.length - 1), 0), /digit/)
    assertCleared('after a DecodeError of one field')
  })
}
