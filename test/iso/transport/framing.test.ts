import * as fc from 'fast-check'
import t from 'tap'
import { parseHex } from '../../../src/cli/parse-hex.ts'
import { loadDialect } from '../../../src/iso/dialect/dialect.ts'
import { EncodeError } from '../../../src/iso/errors.ts'
import {
  defaultFraming,
  FrameSplitter,
  FramingError,
  frameBytes,
  frameMessage,
} from '../../../src/iso/transport/framing.ts'
import { suggestFraming } from '../../../src/iso/transport/framing-diagnostics.ts'
import { lengthFormatNames } from '../../../src/iso/transport/length-formats.ts'

const tpdu = '6000010002'
const lengths = lengthFormatNames.flatMap((length) =>
  [false, true].map((includesLength) => ({ length, includesLength })),
)
const fuzz = { numRuns: Number(process.env.FUZZ_RUNS ?? 300), seed: Number(process.env.SEED ?? 8583) }

function splitFrames(framing, chunks, maxFrameBytes?) {
  const splitter = new FrameSplitter(framing, maxFrameBytes)
  const frames = []
  for (const chunk of chunks) {
    splitter.push(chunk)
    for (let frame = splitter.next(); frame; frame = splitter.next()) frames.push(frame)
  }
  return frames
}

function splitIntoChunks(bytes, sizes) {
  const chunks = []
  for (let offset = 0; offset < bytes.length; offset += chunks.at(-1).length) {
    chunks.push(bytes.subarray(offset, offset + sizes[chunks.length % sizes.length]))
  }
  return chunks
}

t.test('each length format counts the TPDU and the message', async (t) => {
  const body = Buffer.alloc(31, 0xab)
  for (const [length, includesLength, prefix] of [
    ['bcd2', false, '0036'],
    ['bcd2', true, '0038'],
    ['binary2', false, '0024'],
    ['binary2', true, '0026'],
    ['binary4', false, '00000024'],
    ['binary4', true, '00000028'],
    ['ascii4', false, '30303336'],
    ['ascii4', true, '30303430'],
  ]) {
    const framing = { length, includesLength, tpdu }
    const expected = parseHex(prefix + tpdu + body.toString('hex'))
    t.same(frameBytes(framing, body), expected, `${length} writes ${prefix}`)
    t.same(splitFrames(framing, [expected]), [{ body, responseHeaders: '6000020001' }])
  }
})

t.test('a header is written and counted, and skipped regardless of its content', async (t) => {
  const wire = { dialect: loadDialect('iso87-bcd'), framing: { ...defaultFraming, header: '49534f' } }
  const frame = frameMessage(wire, { mti: '0800', fields: { 11: '000001' } })
  t.equal(frame.toString('hex'), '001049534f08000020000000000000000001')
  t.same(splitFrames(wire.framing, [parseHex('0004ffffff01')]), [{ body: parseHex('01') }])
})

t.test('keep-alives are skipped in every framing', async (t) => {
  for (const framing of lengths) {
    const zero = frameBytes({ ...framing, includesLength: false }, Buffer.alloc(0))
    const framed = { ...framing, tpdu }
    const frames = splitFrames(framed, [
      zero,
      frameBytes(framing, Buffer.alloc(0)),
      frameBytes(framed, parseHex('01')),
      zero,
    ])
    t.match(frames, { length: 1, 0: { body: parseHex('01') } })
  }
})

t.test('an invalid length names the setting to check, and quotes no input', async (t) => {
  for (const [framing, bytes, advice] of [
    [defaultFraming, Buffer.from('4111111111111111'), /over the limit of 12288 bytes.*maxFrameBytes/],
    [defaultFraming, Buffer.from('0036'), /framing\.length/],
    [{ length: 'ascii4' }, parseHex('00243031'), /not in digits.*framing\.length/],
    [{ length: 'bcd2' }, parseHex('002a'), /not in digits/],
    [{ length: 'binary4' }, parseHex('ffffffff'), /over the limit/],
    [{ length: 'binary2', includesLength: true }, parseHex('0001'), /framing\.includesLength/],
    [{ ...defaultFraming, tpdu }, parseHex('0004'), /framing\.tpdu/],
  ]) {
    const error = t.throws(() => splitFrames(framing, [bytes]), FramingError)
    t.match(error.message, advice)
    t.notMatch(error.message, /41|13361/)
  }
})

t.test('maxFrameBytes includes the length prefix', async (t) => {
  const frame = frameBytes(defaultFraming, Buffer.alloc(98))
  t.equal(splitFrames(defaultFraming, [frame], 100).length, 1)
  t.throws(() => splitFrames(defaultFraming, [frame.subarray(0, 2)], 99), FramingError)
})

t.test('a frame too long for its length format is rejected', async (t) => {
  t.equal(frameBytes({ length: 'bcd2' }, Buffer.alloc(9999)).toString('hex', 0, 2), '9999')
  t.throws(() => frameBytes({ length: 'bcd2' }, Buffer.alloc(10_000)), EncodeError)
  t.throws(() => frameBytes({ length: 'ascii4', includesLength: true }, Buffer.alloc(9996)), EncodeError)
  t.throws(() => frameBytes(defaultFraming, Buffer.alloc(65_536)), EncodeError)
})

t.test('a framing mismatch is diagnosed', async (t) => {
  for (const framing of lengths) {
    const frame = frameBytes(framing, Buffer.alloc(36, '0'))
    t.equal(suggestFraming(framing, frame), undefined)
    const configured = { length: framing.length === 'ascii4' ? 'binary2' : 'ascii4', includesLength: false }
    t.match(
      suggestFraming(configured, frame),
      `length: ${framing.length}, includesLength: ${framing.includesLength}`,
    )
  }
  t.match(suggestFraming(defaultFraming, parseHex('15030300020246')), /TLS/)
  t.match(suggestFraming(defaultFraming, Buffer.from('GET / HTTP/1.1\r\n')), /HTTP/)
})

t.test('a frame that arrives byte by byte is copied a bounded number of times', async (t) => {
  const framing = { length: 'binary4', includesLength: false }
  const frame = frameBytes(framing, Buffer.alloc(50_000, 7))
  const chunks = splitIntoChunks(frame, [1])
  const { copy } = Buffer.prototype
  let copiedBytes = 0
  Buffer.prototype.copy = function (...parameters) {
    const count = copy.apply(this, parameters)
    copiedBytes += count
    return count
  }
  const frames = splitFrames(framing, chunks, frame.length)
  Buffer.prototype.copy = copy
  t.ok(frames[0].body.equals(frame.subarray(4)))
  t.ok(copiedBytes >= frame.length && copiedBytes < 4 * frame.length, `${copiedBytes} bytes copiedBytes`)
})

const framingArbitrary = fc
  .tuple(
    fc.constantFrom(...lengths),
    fc.constantFrom(
      {},
      { tpdu },
      { header: '4953' },
      { tpdu, header: '01' },
      { uncountedHeader: '0000' },
      { tpdu, header: '01', headerFormat: 'echoed', trailer: '03' },
      { uncountedHeader: '0000', header: '160102'.padEnd(44, '0'), headerFormat: 'visa' },
    ),
  )
  .map(([length, affixes]) => ({ ...length, ...affixes }))
const chunkSizesArbitrary = fc.array(fc.integer({ min: 1, max: 700 }), { minLength: 1 })

t.test(`frames survive any chunking (SEED=${fuzz.seed})`, async (t) => {
  const bodiesArbitrary = fc.array(fc.uint8Array({ minLength: 1, maxLength: 300, size: 'max' }))
  const property = fc.property(
    framingArbitrary,
    bodiesArbitrary,
    chunkSizesArbitrary,
    (framing, bodies, sizes) => {
      const stream = Buffer.concat(bodies.map((body) => frameBytes(framing, body)))
      const frames = splitFrames(framing, splitIntoChunks(stream, sizes))
      return frames.length === bodies.length && frames.every(({ body }, index) => body.equals(bodies[index]))
    },
  )
  t.doesNotThrow(() => fc.assert(property, fuzz))
})

t.test(
  `random bytes give the same frames or FramingError for any chunking (SEED=${fuzz.seed})`,
  async (t) => {
    const byteArbitrary = fc.oneof(fc.constantFrom(0, 0, 0x30, 0x31), fc.nat(20), fc.nat(255))
    const getOutcome = (framing, chunks) => {
      try {
        return JSON.stringify(splitFrames(framing, chunks))
      } catch (error) {
        if (error instanceof FramingError) return error.message
        throw error
      }
    }
    const noiseArbitrary = fc.array(byteArbitrary, { size: 'medium' }).map((bytes) => Buffer.from(bytes))
    const property = fc.property(
      framingArbitrary,
      noiseArbitrary,
      chunkSizesArbitrary,
      (framing, noise, sizes) => {
        suggestFraming(framing, noise)
        return getOutcome(framing, [noise]) === getOutcome(framing, splitIntoChunks(noise, sizes))
      },
    )
    t.doesNotThrow(() => fc.assert(property, fuzz))
  },
)
