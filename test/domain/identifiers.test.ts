import t from 'tap'
import { encodeTime } from 'ulid'
import { generateId, parseIdSeq } from '../../src/domain/identifiers.ts'

t.test('an id is the ULID encoding of its time, its sequence number and 30 random bits', async (t) => {
  const cases = [
    { seq: 1, atMs: 0, random: 0 },
    { seq: 2 ** 31, atMs: 1_799_312_400_123.75, random: 0.5 },
    { seq: 2 ** 32 + 1023, atMs: 2 ** 41, random: 0.123_456_789 },
    { seq: 2 ** 48 - 1, atMs: 2 ** 48 - 1, random: 1 - Number.EPSILON },
  ]
  for (const { seq, atMs, random } of cases) {
    const id = generateId(seq, atMs, random)
    t.equal(id, encodeTime(Math.floor(atMs)) + encodeTime(seq) + encodeTime(Math.floor(random * 2 ** 30), 6))
    t.equal(parseIdSeq(id), seq)
  }
})
