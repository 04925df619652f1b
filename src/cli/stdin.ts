/** Rejects as soon as standard input exceeds `maxBytes`. */
export async function readStdinText(maxBytes: number): Promise<string> {
  const chunks: Buffer[] = []
  let byteCount = 0
  for await (const chunk of process.stdin) {
    byteCount += chunk.length
    if (byteCount > maxBytes) throw new Error(`standard input is over the limit of ${maxBytes} bytes`)
    chunks.push(chunk)
  }
  return new TextDecoder().decode(Buffer.concat(chunks))
}
