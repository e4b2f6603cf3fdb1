/** The order of names in the indexes of a file. */

/** The order of UTF-8 bytes is that of code points, whereas `<` compares UTF-16 units. */
export function compareAsUtf8(left: string, right: string): number {
  let index = 0;
  while (index < left.length && left[index] === right[index]) index++;
  return (left.codePointAt(index) ?? -1) - (right.codePointAt(index) ?? -1);
}
