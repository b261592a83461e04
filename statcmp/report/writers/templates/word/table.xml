{% macro paragraph(text, style, is_kept, alignment="") -%}
{% set is_bold, text = text | kind == "Bold", text | string %}
<w:p><w:pPr><w:pStyle w:val="{{ style }}"/>
{%- if is_kept %}<w:keepNext/>{% endif %}
{%- if text.startswith("  ") %}<w:ind w:left="170"/>{% endif %}
{%- if alignment %}<w:jc w:val="{{ alignment }}"/>{% endif -%}
</w:pPr><w:r>{% if is_bold %}<w:rPr><w:b/></w:rPr>{% endif %}
{%- for line in text.lstrip(" ").splitlines() %}{% if not loop.first %}<w:br/>{% endif %}<w:t xml:space="preserve">{{ line }}</w:t>{% endfor -%}
</w:r></w:p>
{%- endmacro %}
{% set rule %}<w:tcBorders><w:bottom w:val="single" w:sz="4" w:space="0" w:color="auto"/></w:tcBorders>{% endset %}
<w:tbl xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main">
<w:tblPr>
<w:tblStyle w:val="JournalTable"/>
<w:tblW w:w="{{ width }}" w:type="pct"/>
<w:tblLayout w:type="fixed"/>
<w:tblLook w:val="0620" w:firstRow="1" w:noHBand="1" w:noVBand="1"/>
<w:tblDescription w:val="{{ description }}"/>
</w:tblPr>
<w:tblGrid>{% for twips in grid %}<w:gridCol w:w="{{ twips }}"/>{% endfor %}</w:tblGrid>
{% if part.spans %}
<w:tr><w:trPr><w:cantSplit/><w:tblHeader/></w:trPr>
{% for label, covered in part.spans %}
<w:tc><w:tcPr><w:tcW w:w="{{ cell_widths[covered[0] : covered[-1] + 1] | sum }}" w:type="pct"/><w:gridSpan w:val="{{ covered | length }}"/>{% if label %}{{ rule }}{% endif %}<w:vAlign w:val="bottom"/></w:tcPr>{{ paragraph(label, "TableHeading", true, "center") }}</w:tc>
{% endfor %}
</w:tr>
{% endif %}
<w:tr><w:trPr><w:cantSplit/><w:tblHeader/></w:trPr>
{% for column in part.columns %}
<w:tc><w:tcPr><w:tcW w:w="{{ cell_widths[loop.index0] }}" w:type="pct"/>{{ rule }}<w:vAlign w:val="bottom"/></w:tcPr>{{ paragraph(column.header, "TableHeading", true, "right" if column.is_number) }}</w:tc>
{% endfor %}
</w:tr>
{% for row in part.rows %}
{% set is_kept = kept_with_next[loop.index0] %}
{# Word cuts off a row that may not split and is taller than the page. #}
<w:tr>{% if part.heights[loop.index0] <= tallest_whole_row %}<w:trPr><w:cantSplit/></w:trPr>{% endif %}
{% for cell in row %}
<w:tc><w:tcPr><w:tcW w:w="{{ cell_widths[loop.index0] }}" w:type="pct"/></w:tcPr>{{ paragraph(cell, "TableNumber" if part.columns[loop.index0].is_number else "TableText", is_kept) }}</w:tc>
{% endfor %}
</w:tr>
{% endfor %}
</w:tbl>
